"""Find the groups that --all stands for."""

from collections.abc import Sequence

from node_labeler.model import ROLE_PREFIX
from node_labeler.tags.clusters import names_only_other_clusters
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.groups.hooks import GroupHooks
from node_labeler_cli.groups.membership import groups_in_cluster
from node_labeler_cli.groups.signs import is_bastion, is_control_plane, names_cluster, owner_deletes_hooks
from node_labeler_cli.session.groups import GroupDetails, all_groups, with_node_group_tags
from node_labeler_cli.session.session import Session

_CONTROL_PLANE_ROLES = {f"{ROLE_PREFIX}{role}" for role in ("control-plane", "master", "etcd")}


def check_choice(names: Sequence[str], *, every_group: bool) -> None:
    if names and every_group:
        raise CannotRun("--all takes every group of the cluster. Leave out either it or the group's name.")
    if not names and not every_group:
        raise CannotRun("Name a group, or pass --all for every group of the cluster.")


def groups_of_cluster(session: Session) -> list[GroupDetails]:
    """Return the groups that name the cluster in a tag, have our hook, or have a Node in the cluster."""
    account = session.account
    settings = session.settings
    hooks = GroupHooks(account, settings.hook_name)
    found = []
    doubtful = []
    for group in all_groups(account, with_instances=True):
        is_being_deleted = "Status" in group.raw
        if is_being_deleted or names_only_other_clusters(group.tags, settings):
            continue
        if names_cluster(group.tags, settings.cluster_name) or hooks.find(group.name):
            found.append(group)
        else:
            doubtful.append(group)
    with_nodes = groups_in_cluster(session, doubtful)
    found += [group for group in doubtful if group.name in with_nodes]

    if not found and session.stack is None and not account.eks_cluster(settings.cluster_name):
        raise account.no_such_cluster(settings.cluster_name)
    found.sort(key=lambda group: group.name)
    return [with_node_group_tags(account, group) for group in found]


def reasons_to_skip(session: Session, groups: Sequence[GroupDetails]) -> dict[str, str]:
    """Say, by each group's name, why `enroll --all` leaves it alone."""
    with_control_plane_nodes = _groups_with_control_plane_nodes(session)
    reasons = {}
    for group in groups:
        if is_control_plane(group.name, group.tags) or group.name in with_control_plane_nodes:
            reasons[group.name] = (
                "It looks like a control-plane group, which must never have the hook. "
                "To give it only tags, name it and pass --no-hook."
            )
        elif is_bastion(group.tags):
            reasons[group.name] = (
                "Its instances are bastions, so the hook would wait in vain for their Nodes."
            )
        elif owner_deletes_hooks(group):
            reasons[group.name] = (
                "Cluster API would delete the hook. Name the group to print what its AWSMachinePool needs."
            )
    return reasons


def _groups_with_control_plane_nodes(session: Session) -> set[str]:
    """Off EKS, a control plane's group may have any name. So a cluster that cannot be read is an error."""
    if not session.settings.off_eks:
        return set()
    snapshot = session.inventory.snapshot
    instance_ids = []
    for instance_id in snapshot.joined:
        nodes = snapshot.subject(instance_id).claims
        if any(_CONTROL_PLANE_ROLES.intersection(node.labels) for node in nodes):
            instance_ids.append(instance_id)
    return snapshot.groups_of(instance_ids)
