apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
nodeRegistration:
  kubeletExtraArgs:
    node-labels: "a=b,node-role.kubernetes.io/REFUSED-1"
  taints: [{key: node-role.kubernetes.io/taint, effect: NoSchedule}]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
nodeRegistration:
  kubeletExtraArgs:
    - name: node-labels
      value: example.k8s.io/REFUSED-2=1
---
apiVersion: apps/v1
kind: Deployment
spec:
  template:
    spec:
      nodeSelector: {node-role.kubernetes.io/selector: ""}
      tolerations: [{key: node-role.kubernetes.io/toleration}]
      containers: [{args: [--node-labels=node-role.kubernetes.io/not-a-kubelet]}]
