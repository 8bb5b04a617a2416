"""Plan the single write that gives a Node what its tags ask for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import TypeVar

from node_labeler.decide.ledger import LEDGER, belongs_in_ledger, ledger_on, spell_ledger
from node_labeler.model import ANNOTATION, Effect, Entry, Node, Owner, Slot
from node_labeler.records import FOUND, GATE, is_gated, marker, markers_on, owner_of, was_labelled
from node_labeler.tags.autoscaler import TOPOLOGY
from node_labeler.tags.policy import Policy
from node_labeler.tags.resource import Wish

K = TypeVar("K")

NEW_NODE = timedelta(minutes=2)
JOIN_WINDOW = timedelta(minutes=15)
"""A Node that registers later than this after its instance's launch may have registered before."""


@dataclass(frozen=True, slots=True)
class Change:
    """An entry that is set or removed. If it is the same before and after, the labeler is adopting it."""

    before: Entry | None
    after: Entry | None
    why: str

    @property
    def entry(self) -> Entry:
        entry = self.after or self.before
        assert entry is not None
        return entry

    @property
    def verb(self) -> str:
        return "remove" if self.after is None else "adopt" if self.before == self.after else "set"

    @property
    def is_loss(self) -> bool:
        """Say whether it removes a label or taint, or changes its value."""
        return self.takes_away and not self.entry.annotation

    @property
    def takes_away(self) -> bool:
        """Say whether it removes any key but the gate, or changes its value."""
        return self.before is not None and self.before != self.after and self.before.key != GATE

    def __str__(self) -> str:
        return f"{self.verb} {self.entry.kind} {self.entry} ({self.why})"


@dataclass(frozen=True, slots=True)
class Plan:
    node: Node
    changes: tuple[Change, ...]
    markers: Mapping[str, str | None]
    """The markers to set or, with None, to remove."""
    deferred: tuple[Entry, ...] = ()
    """NoExecute taints that wait for an operator's consent."""
    first_labelling: bool = False
    """Whether the Node is so new that no pod can be serving on it."""
    ledger: Mapping[Slot, str | None] = field(default_factory=dict)
    """The ledger's entries to set or, with None, to remove."""

    @property
    def lifts_gate(self) -> bool:
        return any(change.after is None and change.entry.key == GATE for change in self.changes)

    @property
    def writes(self) -> bool:
        return bool(self.changes or self.markers or self.ledger)

    @property
    def labels(self) -> dict[str, str | None]:
        """Return the labels that change, as in a merge patch. None removes a label."""
        return {**self._values(""), **self.markers}

    @property
    def annotations(self) -> dict[str, str | None]:
        """Return the annotations that change, as in a merge patch. None removes an annotation."""
        if not self.ledger:
            return self._values(ANNOTATION)
        merged = {**ledger_on(self.node), **self.ledger}
        ledger = spell_ledger({slot: owner for slot, owner in merged.items() if owner})
        return {**self._values(ANNOTATION), LEDGER: ledger}

    def only(self, wanted: Callable[[Slot], bool]) -> "Plan":
        """Return the part of the plan that concerns these keys."""
        changes = tuple(change for change in self.changes if wanted(change.entry.slot))
        markers = {
            marker(slot) for slot in [*self.node.entries, *(c.entry.slot for c in changes)] if wanted(slot)
        }
        return replace(
            self,
            changes=changes,
            markers={key: owner for key, owner in self.markers.items() if key in markers},
            ledger={slot: owner for slot, owner in self.ledger.items() if wanted(slot)},
        )

    @property
    def taints(self) -> tuple[Entry, ...] | None:
        """Return the whole new list of taints, or None if they do not change.

        Taints can only be written as a whole list.
        """
        edits = {slot: new for slot, new in self._edits.items() if slot[1] not in {"", ANNOTATION}}
        if not edits:
            return None
        merged = {taint.slot: taint for taint in self.node.taints} | edits
        return tuple(taint for taint in merged.values() if taint)

    def _values(self, kind: str) -> dict[str, str | None]:
        return {key: new.value if new else None for (key, each), new in self._edits.items() if each == kind}

    @property
    def _edits(self) -> dict[Slot, Entry | None]:
        return {change.entry.slot: change.after for change in self.changes if change.before != change.after}


def is_first_labelling(
    node: Node, launched: datetime | None, now: datetime, *, on_hook: bool = False
) -> bool:
    """Say whether the Node is so new that no pod can be serving on it.

    A new Node object does not prove that, since pods stay bound to a Node that is deleted and registers
    again.
    """
    # A kubelet can register with a forged ledger, so a starting instance's Node is judged by its markers.
    labelled = bool(markers_on(node)) if on_hook else was_labelled(node)
    return (
        (is_gated(node) or now - node.created < NEW_NODE)
        and not labelled
        and (launched is None or node.created - launched <= JOIN_WINDOW)
    )


def make_plan(
    node: Node,
    policy: Policy,
    now: datetime,
    *,
    lift_gate: bool,
    evict: bool = False,
    launched: datetime | None = None,
    on_hook: bool = False,
) -> Plan:
    """Plan the write. `evict` is consent to new NoExecute taints, and `launched` is the instance's launch."""
    present, marked, ledger = node.all_entries, markers_on(node), ledger_on(node)
    passed_over = {slot for slot, wish in policy.wishes.items() if _is_passed_over(wish, node, policy)}
    wishes = {slot: wish for slot, wish in policy.wishes.items() if slot not in passed_over}
    first = is_first_labelling(node, launched, now, on_hook=on_hook)
    deferred = () if evict or first else _defer_evictions(wishes, node)

    at_birth = policy.at_birth if lift_gate and is_gated(node) else ()
    births = {entry.slot: entry for entry in at_birth if not owner_of(node, entry.slot)}
    evicting = [
        each for each in births.values() if each.effect == Effect.NO_EXECUTE and each not in node.taints
    ]
    if evicting and not (evict or first):
        # The gate stays on, in place of the node group's own taint, until EKS has added that taint.
        deferred, births, lift_gate = (*deferred, *evicting), {}, False
    changes = [
        Change(present.get(slot), entry, "the node group's own")
        for slot, entry in births.items()
        if slot not in wishes and present.get(slot) != entry
    ]

    owners: dict[Slot, str] = {}
    for slot, wish in wishes.items():
        before = present.get(slot)
        after, owner = _grant(wish, births.get(slot, before), marked.get(marker(slot), ledger.get(slot)))
        if before != after or (owner not in {None, FOUND} and owner_of(node, slot) is None):
            changes.append(Change(before, after, f"{wish.owner} tag {wish.tag}"))
        if owner:
            owners[slot] = owner

    kept = {slot for slot, owner in policy.kept.items() if owner_of(node, slot) in {None, owner}}
    new_markers, new_ledger = _records(
        node, policy, owners, {*kept, *passed_over, *(each.slot for each in deferred)}
    )
    if deferred and was_labelled(node) and not (new_markers or new_ledger):
        # With no record left, the next plan would take this for a first labelling, and evict.
        new_markers = {marker((deferred[0].key, Effect.NO_SCHEDULE.value)): FOUND}

    changes += [
        Change(entry, None, "no tag asks for it")
        for slot, entry in present.items()
        if owner_of(node, slot) and marker(slot) not in new_markers and slot not in new_ledger
        if not _is_released_topology(entry, node)
    ]
    if lift_gate:
        changes += [Change(taint, None, "the gate") for taint in node.taints if taint.key == GATE]
    return Plan(
        node, tuple(changes), _edits(marked, new_markers), deferred, first, _edits(ledger, new_ledger)
    )


def _is_passed_over(wish: Wish, node: Node, policy: Policy) -> bool:
    slot = wish.entry.slot
    if wish.from_template and node.labels.get(marker(slot)) == FOUND:
        # If its agent has lifted the taint, putting it back would strand the Node.
        return all(taint.slot != slot for taint in node.taints)
    # The node group gave this value, and its tags were not read. A weaker source must not replace the value,
    # since the node group may still ask for it.
    return (
        policy.skips_node_group and wish.owner is not Owner.GROUP and owner_of(node, slot) == Owner.NODEGROUP
    )


def _records(
    node: Node, policy: Policy, owners: Mapping[Slot, str], untouched: set[Slot]
) -> tuple[dict[str, str], dict[Slot, str]]:
    """Work out the Node's markers and ledger.

    A key stays in the record that it is in, so an upgrade writes nothing.
    """
    marked, spared = markers_on(node), set(map(marker, untouched))
    markers = {key: owner for key, owner in marked.items() if key in spared or _outlives(owner, policy)}
    ledger = {
        slot: owner
        for slot, owner in ledger_on(node).items()
        if slot in untouched or _outlives(owner, policy)
    }
    for slot, owner in owners.items():
        if belongs_in_ledger(slot) and marker(slot) not in marked:
            ledger[slot] = owner
        else:
            markers[marker(slot)] = owner
    return markers, ledger


def _grant(wish: Wish, before: Entry | None, recorded: str | None) -> tuple[Entry, str | None]:
    """Decide what the Node gets for a wish, and what to record as its owner.

    An owner of None means that the key still belongs to someone else.
    """
    entry = before if before and wish.any_value else wish.entry
    if before is None or recorded not in {None, FOUND}:
        return entry, FOUND if recorded == FOUND else wish.owner.value
    # A key that was already on the Node stays when its tag is deleted. Roles are the exception, since
    # otherwise they could never be revoked.
    if entry.kind == "taint" and (wish.from_template or before == entry):
        return entry, FOUND
    if (wish.from_template and before != entry) or (before == entry and belongs_in_ledger(entry.slot)):
        return before, None
    return entry, wish.owner.value


def _outlives(owner: str, policy: Policy) -> bool:
    # If a source is not read, the keys that it gave stay, since nothing shows that they were revoked. So an
    # instance that leaves its group keeps what the group gave.
    return owner in policy.unread or (owner == Owner.GROUP and not policy.in_group)


def _is_released_topology(entry: Entry, node: Node) -> bool:
    """Say whether this is a topology label that has a marker.

    Only release 0.1.0 marked such labels, and it may have taken them over from a storage driver.
    """
    return (
        entry.key.startswith(TOPOLOGY) and belongs_in_ledger(entry.slot) and marker(entry.slot) in node.labels
    )


def _edits(old: Mapping[K, str], new: Mapping[K, str]) -> dict[K, str | None]:
    return {key: new.get(key) for key in {**old, **new} if old.get(key) != new.get(key)}


def is_up_to_date(node: Node, policy: Policy) -> bool:
    """Check whether the Node needs no write.

    This is much faster than making a plan, but it may return False for a Node that is up to date.
    """
    settled, marked = policy.settled, markers_on(node)
    return (
        settled.labels.items() <= node.labels.items()
        and settled.taints.issubset(node.taints)
        and settled.annotations.items() <= node.annotations.items()
        and settled.required_markers <= marked.keys()
        and settled.allowed_markers.issuperset(marked.items())
        and ledger_on(node).items() <= settled.allowed_in_ledger.items()
        and not is_gated(node)
    )


def strip_labels(node: Node) -> Plan:
    """Plan the write for a Node that lies about its instance.

    Our labels are removed, because they attract pods. The taints stay.
    """
    ours = [entry for slot, entry in node.entries.items() if entry.kind == "label" and owner_of(node, slot)]
    changes = tuple(Change(entry, None, "its providerID is false") for entry in ours)
    markers = [key for entry in ours if (key := marker(entry.slot)) in node.labels]
    return Plan(
        node,
        changes,
        dict.fromkeys(markers),
        ledger=dict.fromkeys(e.slot for e in ours if e.slot in ledger_on(node)),
    )


def _defer_evictions(wishes: dict[Slot, Wish], node: Node) -> tuple[Entry, ...]:
    """Swap each new NoExecute in `wishes` for NoSchedule, which keeps new pods out and running ones in."""
    present = {taint.slot: taint for taint in node.taints}
    evicting = [
        wish
        for slot, wish in wishes.items()
        if wish.entry.effect == Effect.NO_EXECUTE and present.get(slot) != wish.entry
    ]
    for wish in evicting:
        del wishes[wish.entry.slot]
        stand_in = replace(wish.entry, effect=Effect.NO_SCHEDULE.value)
        # Someone else's NoSchedule serves as well, and must not become ours to remove.
        if stand_in.slot not in present or owner_of(node, stand_in.slot):
            wishes.setdefault(stand_in.slot, replace(wish, entry=stand_in))
    return tuple(wish.entry for wish in evicting)
