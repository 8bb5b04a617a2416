"""From AWS tags to the labels and taints that they ask for."""
