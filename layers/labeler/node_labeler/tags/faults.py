"""What is wrong with a tag. A fault is a value and not an exception, since the other tags still count."""

import re
from dataclasses import dataclass

from node_labeler.model import Owner
from node_labeler.reasons import Failure, Reason

_EFFECT = re.compile("no[-_]?(schedule|execute)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Fault:
    owner: Owner
    """The source that has the tag."""
    message: str
    """It names the source, the tag, the item and the fix."""
    may_hold_taint: bool
    """Whether the Node may lack a taint because this tag cannot be used."""
    lacks_fact: bool
    """Whether the tag is well written, and only refers to a fact that this instance does not have."""

    @property
    def failure(self) -> Failure:
        return Failure(Reason.INVALID_TAGS, self.message)


def mentions_taint(key: str, value: str) -> bool:
    return "taint" in key.lower() or _EFFECT.search(value) is not None
