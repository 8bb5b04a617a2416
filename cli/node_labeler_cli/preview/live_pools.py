"""What today's groups and instances show of how each pool launches."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import Instance, NodeGroup
from node_labeler.tags.facts import is_in_node_pool, pool_facts
from node_labeler.tags.resolver import Inherited
from node_labeler_cli.preview.overlay import CLUSTER


class LivePools:
    def __init__(self, snapshot: Snapshot) -> None:
        self._groups = snapshot.groups
        self._in_group: dict[str, list[Instance]] = defaultdict(list)
        self.newest_in_node_pool: dict[str, Instance] = {}
        for instance in sorted(snapshot.instances.values(), key=lambda each: (each.created, each.id)):
            if instance.gone:
                continue
            if group := snapshot.group_name(instance.id):
                self._in_group[group].append(instance)
            elif is_in_node_pool(instance) and (name := pool_facts("", instance.tags)["pool"]):
                self.newest_in_node_pool[name] = instance

    def instances(self, group: str) -> list[Instance]:
        """List the group's instances, from the oldest to the newest."""
        return self._in_group.get(group, [])

    def template_tags(self, name: str) -> dict[str, str]:
        """Return the tags that the group's launch template seems to give, going by its newest instance."""
        instances = self.instances(name)
        if not instances:
            return {}
        group = self._groups[name]
        propagated = propagated_keys(group.description)
        own = {}
        for key, value in instances[-1].tags.items():
            # A tag that the group has too may be a copy, since the group may have propagated it once.
            if key not in propagated and group.tags.get(key) != value:
                own[key] = value
        return own


def inherited_by(snapshot: Snapshot, group: str | None) -> Inherited:
    """Return the sources that an instance of this group, or of none, would share with others."""
    managed = snapshot.node_groups.get(group or "")
    return Inherited(
        group=snapshot.groups.get(group or ""),
        node_group=managed if isinstance(managed, NodeGroup) else None,
        cluster_tags=CLUSTER.tags(snapshot),
    )


def propagated_keys(described: Mapping[str, Any]) -> set[str]:
    """Name the tags that a group, as Auto Scaling describes it, gives to its new instances."""
    return {tag["Key"] for tag in described.get("Tags", []) if tag.get("PropagateAtLaunch")}


def template_specifications(described: Mapping[str, Any]) -> list[Mapping[str, str]]:
    """List the launch templates of a group, as Auto Scaling describes it. The main one comes first."""
    mixed = described.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
    in_policy = [each.get("LaunchTemplateSpecification") for each in (mixed, *mixed.get("Overrides", []))]
    return list(filter(None, [described.get("LaunchTemplate"), *in_policy]))
