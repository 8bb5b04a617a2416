"""`node-labeler manifests`: what the labeler needs in the cluster."""
