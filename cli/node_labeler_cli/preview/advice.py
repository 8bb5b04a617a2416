"""Warn of edits that are valid, but do something other than what was probably meant."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import ROLE_PREFIX
from node_labeler_cli.preview.overlay import Deletion, Holder
from node_labeler_cli.preview.rows import Row


def role_value_warnings(rows: Iterable[Row]) -> Iterator[str]:
    """A role with no value accepts the one that a Node has, but gives a new Node the empty value."""
    for row in rows:
        if row.decision.desired is None:
            continue
        for wish in row.decision.desired.wishes.values():
            if not wish.any_value:
                continue
            for node in row.decision.nodes:
                if value := node.labels.get(wish.entry.key):
                    role = wish.entry.key.removeprefix(ROLE_PREFIX)
                    where = f" in {row.outcome.group}" if row.outcome.group else ""
                    yield (
                        f"Nodes{where} have the role {role}={value}, but new Nodes would get it with an "
                        f"empty value, which a selector for {value!a} does not match. To keep the value, "
                        f"write {role}={value} in the {wish.owner} tag {wish.tag}."
                    )


def deletion_warnings(
    deletions: Iterable[Deletion], going: Mapping[Holder, Sequence[Row]], snapshot: Snapshot, cluster: str
) -> Iterator[str]:
    """`going` has the rows that go, under each of their sources."""
    for deletion in deletions:
        if any(map(_loses_without_waiting, going.get(deletion.source, ()))):
            title = deletion.source.named(snapshot, cluster).title
            yield (
                f"The Nodes of the {title} may lose labels or taints while they "
                "still serve, because Terraform deletes a group's tag resources before the group. "
                "MaxRemovals=0 prevents that, and so do tags on the cluster."
            )


def _loses_without_waiting(row: Row) -> bool:
    return any(loss.change in row.outcome.changes for loss in row.losses)
