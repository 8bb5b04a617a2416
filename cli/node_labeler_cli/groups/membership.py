"""Look for a sign that a group belongs to the cluster."""

from collections.abc import Mapping, Sequence

from node_labeler.decide.subject import Subject
from node_labeler.reasons import Failure
from node_labeler.tags.clusters import clusters_named_by, stack_spelling
from node_labeler_cli.errors import CannotRun, explain
from node_labeler_cli.groups.target import Target
from node_labeler_cli.render.output import warn
from node_labeler_cli.session.connect import connect
from node_labeler_cli.session.inventory import Inventory


def groups_in_cluster(targets: Sequence[Target]) -> set[str]:
    """Name the groups that have a tag that names the cluster, or a Node in it."""
    named = {target.group.name for target in targets if _names_cluster(target)}
    group_of = {
        member["InstanceId"]: target.group.name
        for target in targets
        if target.group.name not in named
        for member in target.group.raw.get("Instances", [])
    }
    if not group_of:
        return named
    try:
        inventory = Inventory(connect(targets[0].account, targets[0].settings))
        inventory.add(list(group_of))
    except (CannotRun, Failure) as error:
        warn(f"Could not look for Nodes in the cluster. {explain(error)}")
        return named
    rule = inventory.snapshot.rule
    subjects = [
        each for each in map(inventory.snapshot.subject, inventory.instance_ids) if isinstance(each, Subject)
    ]
    joined = {each.instance.id for each in subjects if rule.match(each.instance, each.claims).nodes}
    return named | {group_of[key] for key in joined & group_of.keys()}


def _names_cluster(target: Target) -> bool:
    cluster, tags = target.settings.cluster_name, target.group.tags
    return cluster in clusters_named_by(tags) or has_discovery_tag(tags, cluster)


def has_discovery_tag(tags: Mapping[str, str], cluster: str) -> bool:
    """Say whether a group has the tag by which this cluster's Cluster Autoscaler finds it."""
    return stack_spelling(f"k8s.io/cluster-autoscaler/{cluster}") in map(stack_spelling, tags)
