"""All calls to Kubernetes."""
