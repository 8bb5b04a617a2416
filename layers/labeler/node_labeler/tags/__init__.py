"""Turn AWS tags into the labels and taints that they ask for."""
