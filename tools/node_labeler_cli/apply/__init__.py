"""`node-labeler apply`: make the changes that `plan` shows."""

from node_labeler_cli._compat import names_that_left

__getattr__ = names_that_left(__name__)
