"""Read the sources of a group's Nodes' tags, other than the group itself."""

from collections.abc import Mapping

from node_labeler.aws.sources import Sources
from node_labeler.model import Owner
from node_labeler.reasons import Failure
from node_labeler.settings import Settings
from node_labeler.tags.clusters import node_group_named_by
from node_labeler.timing import system_clock
from node_labeler_cli.groups.foresight import SourceTags
from node_labeler_cli.session.account import NO_DEADLINE, Account
from node_labeler_cli.session.groups import GroupDetails, launch_tags


def read_cluster_tags(account: Account, settings: Settings) -> Mapping[str, str] | Failure | None:
    """Read the cluster's tags from AWS alone, or return None if the installation would not read them."""
    if not settings.read_cluster_tags:
        return None
    try:
        tags, _ = Sources(account.session, settings, system_clock).cluster_tags(NO_DEADLINE)
    except Failure as failure:
        return failure
    return tags


class Inheritance:
    """Reads only what the installation would read. A read that fails gives a source with that failure."""

    def __init__(
        self, account: Account, settings: Settings, cluster_tags: Mapping[str, str] | Failure | None
    ) -> None:
        """`cluster_tags` is None if the installation does not read them."""
        self._account = account
        self._settings = settings
        self._cluster_tags = cluster_tags

    def of(self, group: GroupDetails) -> list[SourceTags]:
        """List the sources, strongest first."""
        settings = self._settings
        sources = []
        node_group = node_group_named_by(group.tags, settings)
        if node_group and settings.read_cluster_tags:
            sources.append(SourceTags(Owner.NODEGROUP, node_group, group.node_group_tags))
        if settings.trust_instance_tags:
            sources.append(SourceTags(Owner.INSTANCE, f"of {group.name}", self._launch_tags(group)))
        if self._cluster_tags is not None:
            sources.append(SourceTags(Owner.CLUSTER, settings.cluster_name, self._cluster_tags))
        return sources

    def _launch_tags(self, group: GroupDetails) -> Mapping[str, str] | Failure:
        try:
            return launch_tags(self._account, group)
        except Failure as failure:
            return failure
