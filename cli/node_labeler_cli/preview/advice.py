"""Warn of edits that are valid, but do something other than what was probably meant."""

from collections.abc import Iterable, Iterator

from node_labeler.model import ROLE_PREFIX
from node_labeler_cli.session.inventory import Row


def advice(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(text for row in rows for text in _other_values(row)))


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
