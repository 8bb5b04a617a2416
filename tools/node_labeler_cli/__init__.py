"""The operator's command."""

from node_labeler_cli import _compat

__path__.append(_compat.MOVED)
