apiVersion: cluster.x-k8s.io/v1beta1
kind: MachineDeployment
spec:
  template:
    metadata:
      labels: {node-role.kubernetes.io/machine: ""}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta1
kind: KubeadmConfigTemplate
metadata:
  name: {{ .Release.Name }}-workers
  labels:
    {{- include "chart.labels" . | nindent 4 }}
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          name: '{{ ds.meta_data.local_hostname }}'
          kubeletExtraArgs:
            {{- if .Values.roles }}
            node-labels: id={{ ds.meta_data.id }},node-role.kubernetes.io/REFUSED-1=
            {{- end }}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSManagedMachinePool
spec:
  labels:
    node-role.kubernetes.io/REFUSED-2: "true"
