# The functions' RBAC, for kubectl apply -k, Argo CD and Flux. The gate is left out, since its selector is yours to choose.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
