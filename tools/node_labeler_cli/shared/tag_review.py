"""Judge each source's tags on their own, so that a fault shows even while no instance reads them."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from node_labeler.decide.decision import Decision
from node_labeler.decide.ownership import Ownership
from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import Entry, Group, Node, NodeGroup, Owner
from node_labeler.reasons import Failure
from node_labeler.settings import Settings
from node_labeler.tags.autoscaler import PREFIX, read_template_tag, template_tag
from node_labeler.tags.protection import role_of
from node_labeler.tags.resource import Resource, Wish, is_ours, mistyped_as, near_miss
from node_labeler_cli.shared.inventory import Row
from node_labeler_cli.shared.tag_limits import MAX_KEY


@dataclass(frozen=True)
class Review:
    errors: list[str]
    warnings: list[str]


def review_sources(
    snapshot: Snapshot,
    groups: Collection[str],
    rows: Sequence[Row],
    settings: Settings,
    *,
    copies: bool = True,
) -> Review:
    """Judge the cluster, these groups and their node groups. `copies` includes their node-template tags."""
    decisions: dict[str | None, list[Decision]] = defaultdict(list)
    for row in rows:
        decisions[row.outcome.group].append(row.decision)
    review, allowed = Review([], []), settings.allow_protected
    cluster_tags = snapshot.cluster_tags if isinstance(snapshot.cluster_tags, Mapping) else {}
    _judge(Resource(Owner.CLUSTER, settings.cluster_name, allowed), "Cluster", cluster_tags, review)
    for name in groups:
        group, inherited = snapshot.groups[name], list(cluster_tags)
        if isinstance(managed := snapshot.node_groups.get(name), NodeGroup):
            _judge(Resource(Owner.NODEGROUP, managed.name, allowed), "Node group", managed.tags, review)
            inherited += managed.tags
        resource = Resource(Owner.GROUP, name, allowed)
        if not (_judge(resource, "Group", group.tags, review) and copies):
            continue
        has_more = bool(resource.rules) or any(map(is_ours, inherited))
        if faults := list(_disagreements(group, resource, decisions[name], has_more=has_more)):
            review.warnings.append(
                f"Group {name}: its node-template tags no longer agree with its own tags, so "
                f"Cluster Autoscaler expects the wrong Nodes. To fix that, {'; '.join(faults)}."
            )
    return review


def _judge(resource: Resource, title: str, tags: Mapping[str, str], review: Review) -> bool:
    """Read the tags into the resource, add their faults to the review, and say whether they are valid."""
    valid = True
    try:
        resource.read(tags)
        if resource.autoscaler_mode:
            resource.read_autoscaler_tags(tags, resource.autoscaler_mode)
    except Failure as failure:
        review.errors.append(failure.message)
        valid = False
    review.warnings.extend(resource.warnings)
    review.warnings.extend(
        f"{title} {resource.name}, tag {key!a}: the labeler does not read it; did you mean {near}?"
        for key in tags
        if not (is_ours(key) or mistyped_as(key)) and (near := near_miss(key))
    )
    return valid


def _disagreements(
    group: Group, resource: Resource, decisions: Sequence[Decision], *, has_more: bool
) -> Iterator[str]:
    """Give the fix for each node-template tag that is wrong, left over or missing.

    `has_more` says that a reference, a condition or another source may give keys that `resource` lacks.
    """
    nodes = [node for each in decisions for node in each.nodes]
    policies = [each.desired for each in decisions if each.desired]
    own: dict[str, list[Wish]] = defaultdict(list)
    for wish in resource.wishes.values():
        if not (wish.from_template or wish.entry.annotation):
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
        if not has_more or (policies and not any(entry.slot in each.wishes for each in policies))
    ]
    yield from (f"delete {key}" for key in left_over)
    # A group may do without copies altogether.
    keeps_copies = bool(left_over or copies.keys() & own.keys())
    for key, wishes in own.items():
        if key in copies:
            wrong = not any(wish.any_value or wish.entry == copies[key] for wish in wishes)
        else:
            wrong = keeps_copies and key not in group.tags and len(key) <= MAX_KEY
        if wrong:
            yield f"set {key} to {template_tag(wishes[0].entry)[1]!a}"


def _is_role_of_ours(entry: Entry, nodes: Sequence[Node]) -> bool:
    """Say whether the entry is a role that the labeler gives.

    Any other key may describe the kubelet's flags, and so may a role that something else gives.
    """
    from_elsewhere = any(entry.key in node.labels and not Ownership(node).owner(entry.slot) for node in nodes)
    return entry.kind == "label" and role_of(entry) is not None and not from_elsewhere
