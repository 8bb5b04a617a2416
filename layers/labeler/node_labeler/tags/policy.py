"""A policy is what all of a Node's tags ask for, as plain data. `resolver.py` works it out from the tags.

It says what the Node should have, and not what may be written to it. A key that the labeler gave earlier and
that no wish names is revoked, unless the policy `leaves_alone` that key.

Tags come from four sources, each named by an `Owner`. From the strongest to the weakest, they are the Auto
Scaling group, the managed node group, the instance and the cluster.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from node_labeler.model import Entry, Owner, Slot
from node_labeler.own_keys import FOUND
from node_labeler.tags import autoscaler
from node_labeler.tags.faults import Fault


@dataclass(frozen=True, slots=True)
class Wish:
    """A label, taint or annotation, and the tag that asks for it."""

    entry: Entry
    owner: Owner
    """The source that has the tag."""
    tag: str
    item: str = field(default="", kw_only=True)
    """The part of the tag's value that asks for it, as it was typed."""
    any_value: bool = field(default=False, kw_only=True)
    """A role with no '=' accepts whatever value the Node has for it."""
    conditional: bool = field(default=False, kw_only=True)
    """Whether the tag has an `if:` or an `unless:`."""

    @property
    def from_template(self) -> bool:
        """Say whether it comes from one of Cluster Autoscaler's node-template tags.

        Those describe only a newly registered Node, so they may name a startup taint that an agent lifts.
        """
        return self.tag.startswith(autoscaler.PREFIX)


@dataclass(frozen=True, slots=True)
class UnreadSource:
    """A source that was not read. It may still ask for all that it gave, so those keys stay."""

    owner: Owner
    outranks: frozenset[Owner] = frozenset()
    """The weaker sources. Their tags must not replace a value that this one gave."""


@dataclass(frozen=True, slots=True)
class SkippedKey:
    """A key that a malformed node-template tag may have given before. A typo must not remove it."""

    owner: Owner
    slot: Slot


@dataclass(frozen=True, slots=True)
class Policy:
    wishes: Mapping[Slot, Wish] = field(default_factory=dict)
    """What the Node should have. A slot is a key of one kind and, for a taint, its effect."""
    may_get: tuple[Wish, ...] = ()
    """The wishes that depend on a fact which is not known. Only the preview of a future Node has any.

    Where a name or a value is not known, the entry has the reference in its place, such as `@zone`.
    """
    faults: tuple[Fault, ...] = ()
    """The wrong tags that are certain to reach this Node. If there are any, `wishes` has only the rest."""
    warnings: tuple[str, ...] = ()
    typos: tuple[str, ...] = ()
    """Those of the warnings that are about a near miss: a key that is nearly ours, in place of ours."""
    tagged: bool = False
    """Whether any tag of ours reaches the Node, even an empty one."""
    approved: frozenset[str] = frozenset()
    """What the approve tags allow this Node to lose. An approve tag expires, so this holds for today."""
    approve_keys: frozenset[str] = frozenset()
    """The keys of its sources' approve tags. A message must offer a new approval under another key."""
    unread: tuple[UnreadSource, ...] = ()
    skipped: tuple[SkippedKey, ...] = ()
    wait_ready: bool = False
    """Whether the lifecycle hook is to stay open until the Node is Ready."""
    autoscaler_modes: frozenset[str] = frozenset()
    """Which node-template tags are read, or may be: "roles" or "all". It is empty if none are."""
    at_birth: tuple[Entry, ...] = ()
    """A managed node group's own labels and taints. A new Node gets them, but EKS still owns them."""

    def leaves_alone(self, slot: Slot, record: str | None) -> bool:
        """Say whether a key stays as it is, because nothing shows that it was revoked.

        `record` is what the labeler noted on the Node about the key: the `Owner` that gave it, `FOUND` if it
        was there before any tag named it, or None if it is not ours.
        """
        wish = self.wishes.get(slot)
        for source in self.unread:
            if record == source.owner and (wish is None or wish.owner in source.outranks):
                return True
        if wish:
            return False
        return any(key.slot == slot and record in {key.owner, FOUND} for key in self.skipped)

    def checked(self) -> "Policy":
        """Return the policy, or raise `Failure` if a tag is wrong."""
        if self.faults:
            raise self.faults[0].failure
        return self
