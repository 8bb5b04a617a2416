apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: prod, region: eu-west-1}
iam:
  serviceAccounts:
    - metadata: {name: app, labels: {app.kubernetes.io/name: app}}
nodeGroups:
  - name: one
    labels: &shared
      team: café
      node-role.kubernetes.io/REFUSED-1: ""
      node.kubernetes.io/role: fine
      # node-role.kubernetes.io/commented: ""
    taints: {node-role.kubernetes.io/taint: ":NoSchedule"}
    tags: {k8s.io/cluster-autoscaler/node-template/label/node-role.kubernetes.io/tag: ""}
managedNodeGroups:
  - name: two
    labels:
      <<: *shared
      kubernetes.io/REFUSED-2: spot
    overrideBootstrapCommand: >
      /etc/eks/bootstrap.sh prod --kubelet-extra-args
      '--register-with-taints=node-role.kubernetes.io/taint=:NoSchedule
      --node-labels=a=b,node-restriction.kubernetes.io/REFUSED-3=true'
