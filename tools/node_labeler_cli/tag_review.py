"""Judge a group's tags on their own, so that a fault shows even while the group has no instance."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

from node_labeler.markers import owner_of
from node_labeler.model import Entry, Group, Node, Owner
from node_labeler.reasons import Failure
from node_labeler.tags.autoscaler import PREFIX, read_template_tag, template_tag
from node_labeler.tags.protection import role_of
from node_labeler.tags.resource import Resource, Wish, is_ours, mistyped_as, near_miss
from node_labeler_cli.inventory import Row

LONGEST_KEY = 128
"""AWS takes no longer tag key, so some labels can have no node-template tag."""


@dataclass(frozen=True)
class Review:
    errors: list[str]
    warnings: list[str]


def review_groups(groups: Sequence[Group], rows: Sequence[Row], allowed: Set[str]) -> Review:
    nodes: dict[str | None, list[Node]] = defaultdict(list)
    for row in rows:
        nodes[row.outcome.group] += list(row.work.decision.nodes if row.work else ())
    review = Review([], [])
    for group in groups:
        resource = Resource(Owner.GROUP, group.name, allowed)
        try:
            resource.read(group.tags)
            if resource.autoscaler_mode:
                resource.read_autoscaler_tags(group.tags, resource.autoscaler_mode)
        except Failure as failure:
            review.errors.append(failure.message)
        else:
            if faults := list(_disagreements(group, resource, nodes[group.name])):
                review.warnings.append(
                    f"Group {group.name}: its node-template tags no longer agree with its own tags, so "
                    f"Cluster Autoscaler expects the wrong Nodes. To mend that, {'; '.join(faults)}."
                )
        review.warnings.extend(resource.warnings)
        review.warnings.extend(
            f"Group {group.name}, tag {key!a}: the labeler does not read it; did you mean {near}?"
            for key in group.tags
            if not (is_ours(key) or mistyped_as(key)) and (near := near_miss(key))
        )
    return review


def _disagreements(group: Group, resource: Resource, nodes: Sequence[Node]) -> Iterator[str]:
    """Give the fix for each node-template tag that is wrong, left over or missing."""
    own: dict[str, list[Wish]] = defaultdict(list)
    for wish in resource.wishes.values():
        if not wish.from_template:
            own[template_tag(wish.entry)[0]].append(wish)
    copies = {
        key: entry
        for key, value in sorted(group.tags.items())
        if key.startswith(PREFIX) and (entry := read_template_tag(key, value, "all", resource.allowed)[0])
    }
    # Where node-template tags are read, one that stands alone is a source, and not a copy.
    left_over = [
        key
        for key, entry in copies.items()
        if own and key not in own and not resource.autoscaler_mode and _is_role_of_ours(entry, nodes)
    ]
    yield from (f"delete {key}" for key in left_over)
    # A group may do without copies altogether.
    keeps_copies = bool(left_over or copies.keys() & own.keys())
    for key, wishes in own.items():
        if key in copies:
            wrong = not any(wish.any_value or wish.entry == copies[key] for wish in wishes)
        else:
            wrong = keeps_copies and key not in group.tags and len(key) <= LONGEST_KEY
        if wrong:
            yield f"set {key} to {template_tag(wishes[0].entry)[1]!a}"


def _is_role_of_ours(entry: Entry, nodes: Sequence[Node]) -> bool:
    """Any other key may describe the kubelet's flags, and so may a role that something else gives."""
    from_elsewhere = any(entry.key in node.labels and not owner_of(node, entry.slot) for node in nodes)
    return entry.kind == "label" and role_of(entry) is not None and not from_elsewhere
