"""Trace a change on a Node back to the Terraform resources that cause it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from node_labeler.decide.plan import Change
from node_labeler_cli.preview.effect import Step
from node_labeler_cli.preview.overlay import Edit, Source, sources_of
from node_labeler_cli.session.inventory import Row


class Origins:
    def __init__(self, edits: Iterable[Edit], caused: Iterable[Step], earlier: Sequence[Row]) -> None:
        """`earlier` are the rows without the edits. They tell which tag gave a key that is now lost."""
        self._edits: dict[Source, list[Edit]] = defaultdict(list)
        for edit in edits:
            self._edits[edit.source].append(edit)
        self._caused = {(step.row.key, step.change) for step in caused}
        self._earlier = {row.key: row.decision.desired for row in earlier}

    def __call__(self, row: Row, change: Change) -> list[str]:
        if (row.key, change) not in self._caused:
            return []
        policies = filter(None, (row.decision.desired, self._earlier.get(row.key)))
        tags = {wish.tag for each in policies if (wish := each.wishes.get(change.entry.slot))}
        reaching = [edit for source in sources_of(row) for edit in self._edits.get(source, ())]
        # If the tag that asks for the key is untouched, the cause is one that it refers to, or an approval.
        edits = [edit for edit in reaching if edit.key in tags] or reaching
        return sorted({edit.address for edit in edits if edit.address})
