"""Trace a change on a Node back to the Terraform resources that cause it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from node_labeler.decide.plan import Change
from node_labeler_cli.preview.overlay import Edit, Holder, sources_of
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.steps import Step


def find_origins(
    edits: Iterable[Edit], caused: Iterable[Step], earlier: Sequence[Row]
) -> dict[tuple[str, Change], list[str]]:
    """Return the addresses behind each change, by the key of its row.

    `earlier` are the rows without the edits. They tell which tag gave a key that is now lost.
    """
    by_source: dict[Holder, list[Edit]] = defaultdict(list)
    for edit in edits:
        if edit.address:
            by_source[edit.source].append(edit)
    if not by_source:
        return {}

    earlier_rows = {row.key: row for row in earlier}
    origins = {}
    for step in caused:
        reaching: list[Edit] = []
        for source in sources_of(step.row):
            reaching += by_source.get(source, ())
        tags = {_tag_behind(step.change, step.row), _tag_behind(step.change, earlier_rows.get(step.row.key))}
        # If the tag that asks for the key is untouched, the cause is one that it refers to, or an approval.
        causes = [edit for edit in reaching if edit.key in tags] or reaching
        origins[step.row.key, step.change] = sorted({edit.address for edit in causes if edit.address})
    return origins


def _tag_behind(change: Change, row: Row | None) -> str | None:
    if row is None or row.decision.desired is None:
        return None
    wish = row.decision.desired.wishes.get(change.entry.slot)
    return wish.tag if wish else None
