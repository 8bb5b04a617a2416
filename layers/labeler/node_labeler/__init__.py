"""Give autoscaled Kubernetes Nodes the labels and taints that their AWS tags ask for.

No Python name here is an API. The tags, the commands and the stack's parameters are.
"""

__version__ = "0.4.0"
