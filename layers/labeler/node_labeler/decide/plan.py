"""The single write to one Node."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from node_labeler.decide.ownership import Ownership, Records
from node_labeler.model import Effect, Entry, Kind, Node, Slot
from node_labeler.own_keys import FOUND, GATE, SEAL, marker, markers_on
from node_labeler.reasons import printable

LONGEST = 420
"""Any label or taint is described in fewer characters than this. An annotation may be cut short."""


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
        if self.after is None:
            return "remove"
        return "adopt" if self.before == self.after else "set"

    @property
    def takes_away(self) -> bool:
        """Say whether it removes any key but the gate, or changes its value."""
        return self.before is not None and self.before != self.after and self.before.key != GATE

    def __str__(self) -> str:
        return printable(f"{self.verb} {self.entry.kind} {self.entry}", LONGEST) + printable(f" ({self.why})")


@dataclass(frozen=True, slots=True)
class Plan:
    node: Node
    changes: tuple[Change, ...]
    markers: Mapping[str, str | None]
    """The markers to set or, with None, to remove."""
    deferred: tuple[Entry, ...] = ()
    """NoExecute taints that wait for an operator's consent."""
    first_labelling: bool = False
    """Whether the Node is new: it has no marker, and is gated or has only just registered."""
    may_evict: bool = False
    records: Records = field(default_factory=dict)
    """The records of ownership that change, whether markers or the ledger store them."""
    seal: str | None = None
    """The source to name in a marker, if a write would otherwise leave the Node with none."""

    def making(self, changes: Iterable[Change], records: Records) -> "Plan":
        """Return the plan with these changes and records in place of its own."""
        changes = tuple(changes)
        markers = Ownership(self.node).marker_patch(records, self.seal) if changes or records else {}
        return replace(self, changes=changes, markers=markers, records=records)

    @property
    def lifts_gate(self) -> bool:
        return any(change.after is None and change.entry.key == GATE for change in self.changes)

    @property
    def writes(self) -> bool:
        return bool(self.changes or self.markers or self.records)

    @property
    def labels(self) -> dict[str, str | None]:
        """Return the labels that change, as in a merge patch. None removes a label."""
        return {**self._values(Kind.LABEL), **self.markers}

    @property
    def annotations(self) -> dict[str, str | None]:
        """Return the annotations that change, as in a merge patch. None removes an annotation."""
        return self._values(Kind.ANNOTATION) | Ownership(self.node).ledger_patch(self.records)

    def only(self, slots: Collection[Slot]) -> "Plan":
        """Return the part of the plan that concerns these keys.

        A Node that has a marker keeps one. Otherwise it could pass for new, and lose the rest unasked.
        """
        changes = [change for change in self.changes if change.entry.slot in slots]
        records = {}
        for slot, record in self.records.items():
            if slot in slots and marker(slot) != marker(SEAL):
                records[slot] = record
        return replace(self, seal=self.seal or self._present_source()).making(changes, records)

    def _present_source(self) -> str | None:
        """Return the value of one of the Node's markers. One that names a source is preferred."""
        values = markers_on(self.node).values()
        return min(values, key=lambda value: value == FOUND, default=None)

    def without(self, slots: Collection[Slot]) -> "Plan":
        return self.only({*(change.entry.slot for change in self.changes), *self.records}.difference(slots))

    def keeping_a_marker(self) -> "Plan":
        return self.without(())

    def restores(self, change: Change) -> bool:
        """Say whether the change puts back a key that someone erased, or stands in for such a taint."""
        if change.before:
            return False
        slots = [change.entry.slot]
        if change.entry.kind is Kind.TAINT:
            slots.append(Slot.taint(change.entry.key, Effect.NO_EXECUTE))
        ownership = Ownership(self.node)
        return any(ownership.record(slot) and self.node.value(slot) is None for slot in slots)

    @property
    def warning(self) -> str:
        """Tell of the keys that someone else removed, since a controller that does so will do it again."""
        erased = ", ".join(
            f"the {each.entry.kind} {each.entry.key}" for each in self.changes if self.restores(each)
        )
        advice = "If that repeats, find the controller that removes it."
        return erased and printable(f"Put back {erased}, which someone else had removed. {advice}", LONGEST)

    def losing_only(self, labels: Collection[Slot]) -> "Plan":
        """Return a plan in which the Node gains nothing, and only these labels lose their old values.

        Lifting the gate and putting back what someone erased are no part of an edit, so both are kept.
        """
        upkeep = {each.entry.slot for each in self.changes if each.entry.key == GATE or self.restores(each)}
        return self._with_removals(self.only(upkeep), labels)

    def gaining_no_label(self) -> "Plan":
        """Return the plan without the labels that it sets, since they would attract pods.

        Their old values still go, so that whatever holds up the gain cannot keep them.
        """
        gains = set()
        for change in self.changes:
            if change.entry.kind is Kind.LABEL and change.verb == "set" and not self.restores(change):
                gains.add(change.entry.slot)
        return self._with_removals(self.without(gains), gains)

    def only_label_removals(self) -> "Plan":
        labels = {
            each.entry.slot for each in self.changes if each.entry.kind is Kind.LABEL and each.takes_away
        }
        return self._with_removals(self.only(()), labels)

    def _with_removals(self, part: "Plan", labels: Collection[Slot]) -> "Plan":
        """Add to a part of this plan the removal of the old values that these labels have."""
        labels = set(labels)
        removals = [
            replace(each, after=None) for each in self.changes if each.before and each.entry.slot in labels
        ]
        forgotten = dict.fromkeys(removal.entry.slot for removal in removals)
        return part.making([*part.changes, *removals], {**part.records, **forgotten})

    @property
    def taints(self) -> tuple[Entry, ...] | None:
        """Return the whole new list of taints, or None if they do not change.

        Taints can only be written as a whole list.
        """
        edits = {slot: new for slot, new in self._edits.items() if slot.kind is Kind.TAINT}
        if not edits:
            return None
        merged = {taint.slot: taint for taint in self.node.taints} | edits
        return tuple(taint for taint in merged.values() if taint)

    def _values(self, kind: Kind) -> dict[str, str | None]:
        values = {}
        for slot, new in self._edits.items():
            if slot.kind is kind:
                values[slot.key] = new.value if new else None
        return values

    @property
    def _edits(self) -> dict[Slot, Entry | None]:
        return {change.entry.slot: change.after for change in self.changes if change.before != change.after}
