"""What the Nodes of a group will get, where the group has none to show it on."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import Entry, Group, NodeGroup, Owner
from node_labeler.reasons import Failure
from node_labeler.settings import Settings
from node_labeler.tags.facts import NODE_GROUP_TAG
from node_labeler.tags.resolver import Inherited, read_next_policy
from node_labeler_cli.preview.overlay import CLUSTER, Proposal


@dataclass(frozen=True)
class NewNodes:
    group: str
    gets: tuple[Entry, ...]
    """What the tags ask for, apart from what depends on the instance, such as its zone."""


def new_nodes(
    proposal: Proposal, live: Snapshot, edited: Snapshot, empty: Collection[str], settings: Settings
) -> Iterator[NewNodes]:
    """Describe each of the `empty` groups that the proposal affects, and each group that it makes."""
    for name in sorted(empty):
        before, after = (_gets(x.groups[name], x.node_groups.get(name), x, settings) for x in (live, edited))
        if after is not None and after != before:
            yield NewNodes(name, after)
    for new in (each for each in proposal.newcomers if each.owner is not Owner.INSTANCE):
        managed = NodeGroup(new.name, new.tags) if new.owner is Owner.NODEGROUP else None
        group = Group(new.name, {NODE_GROUP_TAG: new.name} if managed else new.tags)
        if gets := _gets(group, managed if settings.read_cluster_tags else None, edited, settings):
            yield NewNodes(new.name, gets)


def _gets(
    group: Group, managed: NodeGroup | Failure | None, snapshot: Snapshot, settings: Settings
) -> tuple[Entry, ...] | None:
    """Return None if the tags are wrong, or if a taint's value depends on the instance."""
    inherited = Inherited(
        group=group,
        node_group=managed if isinstance(managed, NodeGroup) else None,
        cluster_tags=CLUSTER.tags(snapshot),
    )
    policy = read_next_policy({}, inherited, settings, snapshot.read_at.date())
    if policy.faults or any(wish.entry.effect and "@" in wish.item for wish in policy.may_get):
        return None
    entries = [wish.entry for wish in policy.wishes.values()]
    return tuple(sorted(entries, key=lambda entry: (entry.kind, entry.slot)))
