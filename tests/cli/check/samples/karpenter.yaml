apiVersion: karpenter.sh/v1
kind: NodePool
spec:
  template:
    metadata:
      labels: {node-role.kubernetes.io/pool: ""}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
spec:
  userData: |
    [settings.kubernetes]
    node-labels = { "node-role.kubernetes.io/REFUSED-1" = "" }
---
apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
spec:
  requirements: [{key: topology.kubernetes.io/zone, values: [${region}a]}]
  labels:
    node-restriction.kubernetes.io/allowed: "1"
    node-role.kubernetes.io/REFUSED-2: ""
