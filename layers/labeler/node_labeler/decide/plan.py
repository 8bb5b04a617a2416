"""The single write to one Node."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from node_labeler.decide.ownership import Ownership, Records
from node_labeler.model import ANNOTATION, Entry, Node, Slot
from node_labeler.own_keys import GATE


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
    records: Records = field(default_factory=dict)
    """The records of ownership that change, whether markers or the ledger store them."""

    @classmethod
    def of(cls, node: Node, changes: Iterable[Change], records: Records) -> "Plan":
        return cls(node, tuple(changes), Ownership(node).marker_patch(records), records=records)

    @property
    def lifts_gate(self) -> bool:
        return any(change.after is None and change.entry.key == GATE for change in self.changes)

    @property
    def writes(self) -> bool:
        return bool(self.changes or self.markers or self.records)

    @property
    def labels(self) -> dict[str, str | None]:
        """Return the labels that change, as in a merge patch. None removes a label."""
        return {**self._values(""), **self.markers}

    @property
    def annotations(self) -> dict[str, str | None]:
        """Return the annotations that change, as in a merge patch. None removes an annotation."""
        return self._values(ANNOTATION) | Ownership(self.node).ledger_patch(self.records)

    def only(self, wanted: Callable[[Slot], bool]) -> "Plan":
        """Return the part of the plan that concerns these keys."""
        changes = (change for change in self.changes if wanted(change.entry.slot))
        part = Plan.of(self.node, changes, {slot: new for slot, new in self.records.items() if wanted(slot)})
        return replace(part, deferred=self.deferred, first_labelling=self.first_labelling)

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
