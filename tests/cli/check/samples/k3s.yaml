node-label:
  - "tier=edge"
  - "node-role.kubernetes.io/REFUSED-1=true"
node-label+: node-role.kubernetes.io/REFUSED-2=true
node-taint:
  - node-role.kubernetes.io/taint=true:NoExecute
kubelet-arg:
  - register-with-taints=node-role.kubernetes.io/taint:NoSchedule
  - node-labels=topology.kubernetes.io/zone=a,kubernetes.io/REFUSED-3=x
