"""Join the decisions to the outside world. The functions and the command all go through here."""

from node_labeler import _compat

__path__.append(_compat.folder("moved_from_flow"))
