#cloud-config
write_files:
  - path: /etc/rancher/k3s/config.yaml
    content: |
      node-label: ["node-role.kubernetes.io/REFUSED-1=true"]
runcmd:
  - [k3s, agent, --node-label, node-role.kubernetes.io/REFUSED-2=true]
  - k3s agent --kubelet-arg=node-labels=node-role.kubernetes.io/REFUSED-3=true
