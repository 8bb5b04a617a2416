"""Which of the region's groups a sweep spends calls on. Most of them may be other people's."""

from node_labeler.decide.snapshot import Snapshot
from node_labeler.settings import Settings
from node_labeler.tags.clusters import names_only_other_clusters, names_this_cluster
from node_labeler.tags.keys import is_ours


def groups_of_nodes(snapshot: Snapshot) -> set[str]:
    """Name the groups that have a Node in the cluster, whether or not they have been read."""
    names = map(snapshot.group_name, [*snapshot.joined, *snapshot.unread])
    return set(filter(None, names))


def our_groups(snapshot: Snapshot, settings: Settings) -> set[str]:
    """Name the groups that every sweep looks at."""
    ours = groups_of_nodes(snapshot) & snapshot.groups.keys()
    for name, group in snapshot.groups.items():
        is_tagged = any(map(is_ours, group.tags)) and not names_only_other_clusters(group.tags, settings)
        is_launching = name in snapshot.waiting_groups and names_this_cluster(group.tags, settings)
        if is_tagged or is_launching:
            ours.add(name)
    return ours


def possible_groups(snapshot: Snapshot, settings: Settings) -> set[str]:
    """Name the other groups that might have our hook."""
    others = snapshot.groups.keys() - our_groups(snapshot, settings)
    if snapshot.nodes_failure:
        return others  # Any of them may have a Node here.
    return {name for name in others if not names_only_other_clusters(snapshot.groups[name].tags, settings)}
