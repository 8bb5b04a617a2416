"""What a check gives back."""

from dataclasses import dataclass

from node_labeler_cli._compat import names_that_left

__getattr__ = names_that_left(__name__)


@dataclass(frozen=True)
class Problem:
    cause: str
    fix: str = ""
    """This is empty if the cause is one of the labeler's own messages, which already end with the fix."""
    serious: bool = True


class Skip(Exception):
    """The check does not apply here, for the reason given."""
