"""What an operator has allowed a write to do to a serving Node, besides what the tags approve."""

from collections.abc import Container
from dataclasses import dataclass

from node_labeler.model import Entry


class _Everything(Container[Entry]):
    def __contains__(self, entry: object) -> bool:
        return True


EVERYTHING: Container[Entry] = _Everything()
NOTHING: Container[Entry] = frozenset()


@dataclass(frozen=True, slots=True, kw_only=True)
class Consent:
    losses: Container[Entry]
    """The labels and taints that may be lost, and the taints for every Node that may be added."""
    instance_labels: Container[Entry]
    """The labels that may be given though only the instance's own tags ask for them."""
    evict: bool
    """Whether a new NoExecute taint may be added."""


NO_CONSENT = Consent(losses=NOTHING, instance_labels=NOTHING, evict=False)
"""The functions have this. Only `node-labeler apply` has more."""
