"""The one write that takes a Node to what its tags ask for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import TypeVar

from node_labeler.ledger import LEDGER, belongs_in_ledger, ledger_on, spell_ledger
from node_labeler.markers import FOUND, GATE, is_gated, marker, markers_on, owner_of, was_labelled
from node_labeler.model import Effect, Entry, Node, Owner, Slot
from node_labeler.tags.autoscaler import TOPOLOGY
from node_labeler.tags.policy import Policy
from node_labeler.tags.resource import Wish

K = TypeVar("K")

NEW_NODE = timedelta(minutes=2)
JOIN_WINDOW = timedelta(minutes=15)
"""A Node that registers later than this after its instance's launch may have registered before."""


@dataclass(frozen=True, slots=True)
class Change:
    """An entry set or removed. One that is the same before and after is being adopted."""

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
        """Whether it removes a label or taint, or changes its value."""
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
        """As in a merge patch: only those that differ, and None to remove."""
        edits = {key: new.value if new else None for (key, effect), new in self._edits.items() if not effect}
        return {**edits, **self.markers}

    @property
    def annotations(self) -> dict[str, str | None]:
        """As in a merge patch: only those that differ, and None to remove."""
        if not self.ledger:
            return {}
        merged = {**ledger_on(self.node), **self.ledger}
        return {LEDGER: spell_ledger({slot: owner for slot, owner in merged.items() if owner})}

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
        """The whole new list, which is the only way to write it, or None if it stays."""
        edits = {slot: new for slot, new in self._edits.items() if slot[1]}
        if not edits:
            return None
        merged = {taint.slot: taint for taint in self.node.taints} | edits
        return tuple(taint for taint in merged.values() if taint)

    @property
    def _edits(self) -> dict[Slot, Entry | None]:
        return {change.entry.slot: change.after for change in self.changes if change.before != change.after}


def is_first_labelling(node: Node, launched: datetime | None, now: datetime) -> bool:
    """Whether no pod can be serving. Pods stay bound to a Node that is deleted and registers again."""
    return (
        (is_gated(node) or now - node.created < NEW_NODE)
        and not was_labelled(node)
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
) -> Plan:
    """Plan the write. `evict` is consent to new NoExecute taints, and `launched` is the instance's launch."""
    present, marked, ledger = node.entries, markers_on(node), ledger_on(node)
    # Its agent has lifted such a taint, and putting it back would strand the Node.
    lifted = {
        slot
        for slot, wish in policy.wishes.items()
        if wish.from_template and slot not in present and marked.get(marker(slot)) == FOUND
    }
    wishes = {slot: wish for slot, wish in policy.wishes.items() if slot not in lifted}
    first = is_first_labelling(node, launched, now)
    deferred = () if evict or first else _defer_evictions(wishes, node)

    changes: list[Change] = []
    owners: dict[Slot, str] = {}
    for slot, wish in wishes.items():
        before = present.get(slot)
        after, owner = _grant(wish, before, marked.get(marker(slot), ledger.get(slot)))
        if before != after or (owner not in {None, FOUND} and owner_of(node, slot) is None):
            changes.append(Change(before, after, f"{wish.owner} tag {wish.tag}"))
        if owner:
            owners[slot] = owner

    # A key stays in the record that it is in, so an upgrade from markers alone writes nothing.
    in_ledger = {slot for slot in owners if belongs_in_ledger(slot) and marker(slot) not in marked}
    untouched = {*lifted, *(entry.slot for entry in deferred), *_kept(node, policy)}
    new_ledger = {
        slot: owner for slot, owner in ledger.items() if slot in untouched or _outlives(owner, policy)
    }
    new_ledger |= {slot: owners[slot] for slot in in_ledger}
    untouched_markers = set(map(marker, untouched))
    new_markers = {
        key: owner for key, owner in marked.items() if key in untouched_markers or _outlives(owner, policy)
    }
    new_markers |= {marker(slot): owner for slot, owner in owners.items() if slot not in in_ledger}
    if deferred and was_labelled(node) and not (new_markers or new_ledger):
        # With no record left, the next plan would take this for a first labelling, and evict.
        new_markers = {marker((deferred[0].key, Effect.NO_SCHEDULE.value)): FOUND}

    changes += [
        Change(entry, None, "no tag asks for it")
        for slot, entry in present.items()
        if owner_of(node, slot) and marker(slot) not in new_markers and slot not in new_ledger
    ]
    if lift_gate:
        changes += [Change(taint, None, "the gate") for taint in node.taints if taint.key == GATE]
    return Plan(
        node, tuple(changes), _edits(marked, new_markers), deferred, first, _edits(ledger, new_ledger)
    )


def _grant(wish: Wish, before: Entry | None, recorded: str | None) -> tuple[Entry, str | None]:
    """Decide what the Node gets for a wish, and what to record as its owner.

    None leaves it someone else's.
    """
    entry = before if before and wish.any_value else wish.entry
    if before is None or recorded not in {None, FOUND}:
        return entry, wish.owner.value
    if wish.from_template and entry.kind == "taint":
        return entry, FOUND
    if wish.from_template and before != entry:
        return before, None
    # A key that was already there stays when its tag goes. A role cannot, or it could never be revoked.
    if before == entry and (entry.kind == "taint" or belongs_in_ledger(entry.slot)):
        return entry, recorded
    return entry, wish.owner.value


def _outlives(owner: str, policy: Policy) -> bool:
    # What a group gave outlives membership: without the group there is no word that it was revoked.
    return owner == Owner.GROUP and not policy.in_group


def _kept(node: Node, policy: Policy) -> list[Slot]:
    """List the keys that no tag asks for now, but that a node-template tag must not remove."""
    kept = [slot for slot, owner in policy.kept.items() if owner_of(node, slot) in {None, owner}]
    if policy.autoscaler_mode == "all":
        # Only release 0.1.0 gave such a label a marker, and it may have come from a node-template tag.
        zones = [(key, "") for key in node.labels if key.startswith(TOPOLOGY)]
        kept += [slot for slot in zones if belongs_in_ledger(slot) and marker(slot) in node.labels]
    return kept


def _edits(old: Mapping[K, str], new: Mapping[K, str]) -> dict[K, str | None]:
    return {key: new.get(key) for key in {**old, **new} if old.get(key) != new.get(key)}


def is_up_to_date(node: Node, policy: Policy) -> bool:
    """Recognise, far sooner than a plan would, a Node that needs no write. It may miss one."""
    settled, marked = policy.settled, markers_on(node)
    return (
        settled.labels.items() <= node.labels.items()
        and settled.taints.issubset(node.taints)
        and settled.required_markers <= marked.keys()
        and settled.allowed_markers.issuperset(marked.items())
        and ledger_on(node).items() <= settled.allowed_in_ledger.items()
        and not is_gated(node)
    )


def shortfall(plan: Plan, result: Node) -> list[str]:
    """Name each part of the plan that the patched Node lacks. Admission may drop or change any of it.

    The ledger is not checked, since a Node works without it.
    """
    present = result.entries
    changes = [change for change in plan.changes if present.get(change.entry.slot) != change.after]
    # The whole taint list is written, so a taint that was already there can be dropped too.
    changed = {change.entry.slot for change in plan.changes}
    changes += [
        Change(None, taint, "")
        for taint in plan.node.taints
        if marker(taint.slot) in plan.node.labels and taint.slot not in changed and taint not in result.taints
    ]
    markers = [key for key, owner in plan.markers.items() if result.labels.get(key) != owner]
    return [
        *(f"{'the removal of ' * (c.after is None)}{c.entry.kind} {c.entry}" for c in changes),
        *(f"marker {key}" for key in markers),
    ]


def restore_gate(node: Node, lifted: Plan) -> Plan:
    """Put back the gate that `lifted` took off."""
    gates = [change.entry for change in lifted.changes if change.entry.key == GATE]
    return Plan(node, tuple(Change(None, gate, "the gate") for gate in gates if gate not in node.taints), {})


def strip_labels(node: Node) -> Plan:
    """For a Node that lies about its instance. Labels attract pods, so they go; taints stay."""
    ours = [entry for slot, entry in node.entries.items() if entry.kind == "label" and owner_of(node, slot)]
    changes = tuple(Change(entry, None, "its providerID is false") for entry in ours)
    markers = [key for entry in ours if (key := marker(entry.slot)) in node.labels]
    return Plan(node, changes, dict.fromkeys(markers), ledger=dict.fromkeys(ledger_on(node) if ours else ()))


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
