"""Give autoscaled Kubernetes Nodes the labels and taints that their AWS tags ask for."""
