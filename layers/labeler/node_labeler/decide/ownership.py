"""Which of a Node's keys are ours, which we found there, and which are someone else's."""

from collections.abc import Collection, Iterable, Mapping

from node_labeler.model import Kind, Node, Owner, Slot
from node_labeler.own_keys import (
    FOUND,
    LEDGER,
    SEAL,
    belongs_in_ledger,
    ledger_on,
    marker,
    markers_on,
    spell_ledger,
)

Records = Mapping[Slot, str | None]
"""For each key, the source that gave it, `FOUND`, or None if it is someone else's."""


class Ownership:
    """The markers and the ledger of one Node, read and written as one set of records."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._ledger = ledger_on(node)

    def record(self, slot: Slot) -> str | None:
        return self._node.labels.get(marker(slot)) or self._ledger.get(slot)

    def owner(self, slot: Slot) -> str | None:
        """Name the source that gave the Node this key, or return None if the key is not ours."""
        record = self.record(slot)
        return None if record == FOUND else record

    def has_marker(self, slot: Slot) -> bool:
        return marker(slot) in self._node.labels

    def besides(self, slots: Collection[Slot], absent: Iterable[Slot] = ()) -> dict[Slot, str]:
        """Return the records of all other keys. `absent` helps to name those that the Node has lost."""
        records = {slot: self._ledger[slot] for slot in self._ledger.keys() - slots}
        markers = markers_on(self._node)
        other_markers = markers.keys() - map(marker, slots)
        if other_markers:
            # A marker's key is a digest, so its slot can only be found by trying those that the Node has.
            slot_of = {marker(slot): slot for slot in [*self._node.entries, *absent]}
            for key in other_markers:
                records[slot_of.get(key, Slot(key, Kind.MARKER))] = markers[key]
        return records

    def marker_patch(self, records: Records, seal: str | None) -> dict[str, str | None]:
        """Return the labels that store these records. None removes a label.

        With `seal`, the Node is left with at least one marker, and a host with one that says so.
        """
        patch = {marker(slot): record for slot, record in records.items() if not self._is_for_ledger(slot)}
        sources_left = {source for source in {**markers_on(self._node), **patch}.values() if source}
        if seal == Owner.HOST:
            needs_seal = Owner.HOST not in sources_left
        else:
            needs_seal = not sources_left
        if seal and needs_seal:
            patch[marker(SEAL)] = str(seal)
        return patch

    def ledger_patch(self, records: Records) -> dict[str, str | None]:
        """Return the annotation that stores these records, if it changes."""
        ledger = dict(self._ledger)
        for slot, record in records.items():
            if record and self._is_for_ledger(slot):
                ledger[slot] = record
            else:
                ledger.pop(slot, None)
        return {} if ledger == self._ledger else {LEDGER: spell_ledger(ledger)}

    def _is_for_ledger(self, slot: Slot) -> bool:
        # A key stays in the record that it is in, so that an upgrade writes nothing.
        return belongs_in_ledger(slot) and not self.has_marker(slot)


def holdings(node: Node) -> frozenset[tuple[Slot, str]]:
    """Return all that a labeler has put on the Node. If this changes, another run has written the Node."""
    slots = [*Ownership(node).besides(()), *map(Slot.label, markers_on(node))]
    return frozenset((slot, value) for slot in slots if (value := node.value(slot)) is not None)
