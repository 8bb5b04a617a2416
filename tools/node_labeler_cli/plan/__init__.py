"""`node-labeler plan`: what would change, and what that would cost."""

from node_labeler_cli._compat import names_that_left

__getattr__ = names_that_left(__name__)
