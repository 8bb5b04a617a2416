"""The one write that takes a Node to what its tags ask for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from node_labeler.markers import GATE, is_gated, marker, markers_on
from node_labeler.model import Effect, Entry, Node, Owner, Slot
from node_labeler.tags.policy import Policy
from node_labeler.tags.resource import Wish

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

    @property
    def lifts_gate(self) -> bool:
        return any(change.after is None and change.entry.key == GATE for change in self.changes)

    @property
    def writes(self) -> bool:
        return bool(self.changes or self.markers)

    @property
    def labels(self) -> dict[str, str | None]:
        """As in a merge patch: only those that differ, and None to remove."""
        edits = {key: new.value if new else None for (key, effect), new in self._edits.items() if not effect}
        return {**edits, **self.markers}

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
        and not markers_on(node)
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
    present, marked = node.entries, markers_on(node)
    wishes = dict(policy.wishes)
    first = is_first_labelling(node, launched, now)
    deferred = () if evict or first else _defer_evictions(wishes, present, marked)

    # What a group gave outlives membership: without the group there is no word that it was revoked.
    kept = {key for key, owner in marked.items() if owner == Owner.GROUP and not policy.in_group}
    kept |= {marker(entry.slot) for entry in deferred}
    unwanted = marked.keys() - kept - set(map(marker, wishes))

    changes = [
        Change(present.get(slot), wish.entry, f"{wish.owner} tag {wish.tag}")
        for slot, wish in wishes.items()
        if present.get(slot) != wish.entry or marker(slot) not in marked
    ]
    if unwanted:
        revoked = [entry for slot, entry in present.items() if marker(slot) in unwanted]
        changes += [Change(entry, None, "no tag asks for it") for entry in revoked]
    if lift_gate:
        changes += [Change(taint, None, "the gate") for taint in node.taints if taint.key == GATE]

    owners = {marker(slot): wish.owner.value for slot, wish in wishes.items()}
    new_markers = {key: owner for key, owner in owners.items() if marked.get(key) != owner}
    return Plan(node, tuple(changes), {**dict.fromkeys(sorted(unwanted)), **new_markers}, deferred, first)


def is_up_to_date(node: Node, policy: Policy) -> bool:
    """Recognise, far sooner than a plan would, a Node that needs no write. It may miss one."""
    return (
        policy.labels.items() <= node.labels.items()
        and policy.taints.issubset(node.taints)
        and len(markers_on(node)) == len(policy.wishes)
        and not is_gated(node)
    )


def shortfall(plan: Plan, result: Node) -> list[str]:
    """Name each part of the plan that the patched Node lacks. Admission may drop or change any of it."""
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
    ours = [entry for slot, entry in node.entries.items() if not entry.effect and marker(slot) in node.labels]
    changes = tuple(Change(entry, None, "its providerID is false") for entry in ours)
    return Plan(node, changes, dict.fromkeys(marker(entry.slot) for entry in ours))


def _defer_evictions(
    wishes: dict[Slot, Wish], present: Mapping[Slot, Entry], marked: Mapping[str, str]
) -> tuple[Entry, ...]:
    """Swap each new NoExecute in `wishes` for NoSchedule, which keeps new pods out and running ones in."""
    evicting = [
        wish
        for slot, wish in wishes.items()
        if wish.entry.effect == Effect.NO_EXECUTE and present.get(slot) != wish.entry
    ]
    for wish in evicting:
        del wishes[wish.entry.slot]
        stand_in = replace(wish.entry, effect=Effect.NO_SCHEDULE.value)
        # Someone else's NoSchedule serves as well, and must not become ours to remove.
        if stand_in.slot not in present or marker(stand_in.slot) in marked:
            wishes.setdefault(stand_in.slot, replace(wish, entry=stand_in))
    return tuple(wish.entry for wish in evicting)
