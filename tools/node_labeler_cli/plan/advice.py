"""Warn of edits that are valid, but do something other than what was probably meant."""

from collections.abc import Iterable, Iterator

from node_labeler.model import ROLE_PREFIX
from node_labeler.tags.resource import APPROVE_TAG
from node_labeler_cli.shared.inventory import Row


def advice(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(text for row in rows for text in (*_other_values(row), *_half_an_edit(row))))


def _other_values(row: Row) -> Iterator[str]:
    """A role with no value accepts the one that a Node has, but gives a new Node the empty value."""
    desired = row.decision.desired
    for wish in (each for each in desired.wishes.values() if each.any_value) if desired else ():
        role = wish.entry.key.removeprefix(ROLE_PREFIX)
        for value in filter(None, (node.labels.get(wish.entry.key) for node in row.decision.nodes)):
            where = f" in {row.outcome.group}" if row.outcome.group else ""
            yield (
                f"Nodes{where} have the role {role}={value}, but new Nodes would get it with an empty value, "
                f"which a selector for {value!a} does not match. To keep the value, write {role}={value} in "
                f"the {wish.owner} tag {wish.tag}."
            )


def _half_an_edit(row: Row) -> Iterator[str]:
    """The brake holds an ordinary label by itself, so the rest of the edit goes ahead."""
    taints = [each.entry for each in row.outcome.changes if each.verb == "set" and each.entry.effect]
    labels = [loss.entry.key for loss in row.decision.braked if loss.change.after and not loss.entry.effect]
    if taints and labels:
        yield (
            f"The label {labels[0]} waits for approval, but the taint {taints[0]} lands at once. Until then, "
            "pods that select the old value may not tolerate the taint, and those that select the new one "
            f"find no Node. Approve it in the same edit, by adding {labels[0]} to {APPROVE_TAG}."
        )
