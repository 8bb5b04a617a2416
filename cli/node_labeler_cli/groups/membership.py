"""Look for a sign that a group belongs to the cluster."""

from collections.abc import Sequence

from node_labeler.decide.snapshot import Snapshot
from node_labeler.decide.subject import Subject
from node_labeler.reasons import Failure
from node_labeler_cli.errors import CannotRun, explain
from node_labeler_cli.groups.signs import names_cluster
from node_labeler_cli.session.groups import GroupDetails
from node_labeler_cli.session.session import Session
from node_labeler_cli.terminal import warn


def groups_in_cluster(session: Session, groups: Sequence[GroupDetails]) -> set[str]:
    """Name the groups that have a tag that names the cluster, or a Node in it.

    The cluster is read only if the tags leave a doubt, and one that is down is only a warning.
    """
    members = set()
    group_of_instance = {}
    for group in groups:
        if names_cluster(group.tags, session.settings.cluster_name):
            members.add(group.name)
            continue
        for instance in group.raw.get("Instances", []):
            group_of_instance[instance["InstanceId"]] = group.name
    if not group_of_instance:
        return members

    try:
        inventory = session.inventory
        inventory.add(list(group_of_instance))
    except (CannotRun, Failure) as error:
        warn(f"Could not look for Nodes in the cluster. {explain(error)}")
        return members
    for instance_id in inventory.instance_ids:
        if instance_id in group_of_instance and _has_joined(inventory.snapshot, instance_id):
            members.add(group_of_instance[instance_id])
    return members


def _has_joined(snapshot: Snapshot, instance_id: str) -> bool:
    """Say whether a Node is really this instance's, and does not only claim to be."""
    subject = snapshot.subject(instance_id)
    if not isinstance(subject, Subject):
        return False
    return bool(snapshot.rule.match(subject.instance, subject.claims).nodes)
