"""Gather the rows that would read the same, and name them together."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from node_labeler.decide.identity import without_names
from node_labeler.tags.facts import NODE_POOL_TAG
from node_labeler_cli.preview.rows import Row


def alike(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> list[list[Row]]:
    blocks = defaultdict(list)
    for row in rows:
        blocks[key(row)].append(row)
    return list(blocks.values())


def alike_messages(rows: Iterable[Row]) -> list[list[Row]]:
    """Gather across groups, since one wrong tag on the cluster reaches them all."""
    return alike(rows, lambda row: (row.outcome.reason, without_names(row.explanation)))


def subject_of(same: Sequence[Row]) -> str:
    first = same[0]
    more = f" and {len(same) - 1:,} more" if len(same) > 1 else ""
    if all(row.is_host for row in same):
        return f"{first.outcome.node}{more} outside EC2"
    return f"{first.instance or first.outcome.node}{more} in {where_they_are(same)}"


def where_they_are(rows: Sequence[Row]) -> str:
    names = {row.outcome.group or _node_pool(row) or "no group" for row in rows}
    return names.pop() if len(names) == 1 else f"{len(names):,} groups"


def _node_pool(row: Row) -> str | None:
    name = row.subject.instance.tags.get(NODE_POOL_TAG) if row.subject else None
    return name and f"the NodePool {name}"
