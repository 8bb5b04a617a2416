"""Read the sources of a group's Nodes' tags, other than the group itself."""

from collections.abc import Mapping
from functools import cached_property

from node_labeler.aws.sources import Sources
from node_labeler.model import Owner
from node_labeler.reasons import Failure
from node_labeler.settings import Settings
from node_labeler.tags.clusters import node_group_named_by
from node_labeler.timing import system_clock
from node_labeler_cli.groups.foresight import Source
from node_labeler_cli.session.account import NO_DEADLINE, Account
from node_labeler_cli.session.groups import GroupRecord, launch_tags


class Inheritance:
    """Reads only what the installation would read. A read that fails gives a source with that failure."""

    def __init__(self, account: Account, settings: Settings) -> None:
        self._account = account
        self._settings = settings

    def of(self, group: GroupRecord) -> list[Source]:
        """List the sources, strongest first."""
        settings, sources = self._settings, []
        if settings.read_cluster_tags and (managed := node_group_named_by(group.tags, settings)):
            sources.append(Source(Owner.NODEGROUP, managed, group.node_group_tags))
        if settings.trust_instance_tags:
            sources.append(Source(Owner.INSTANCE, f"of {group.name}", self._launch_tags(group)))
        if settings.read_cluster_tags:
            sources.append(Source(Owner.CLUSTER, settings.cluster_name, self._cluster_tags))
        return sources

    def _launch_tags(self, group: GroupRecord) -> Mapping[str, str] | Failure:
        try:
            return launch_tags(self._account, group)
        except Failure as failure:
            return failure

    @cached_property
    def _cluster_tags(self) -> Mapping[str, str] | Failure:
        try:
            return Sources(self._account.session, self._settings, system_clock).cluster_tags(NO_DEADLINE)[0]
        except Failure as failure:
            return failure
