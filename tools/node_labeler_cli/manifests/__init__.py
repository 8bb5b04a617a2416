"""`node-labeler manifests`: what the labeler needs in the cluster."""

from node_labeler_cli._compat import names_that_left

__getattr__ = names_that_left(__name__)
