"""Everything that a sweep would read, and also the instances that have no Node, which a sweep skips."""

from collections.abc import Collection

from node_labeler.flow.budget import SweepBudget
from node_labeler.flow.labeler import Labeler
from node_labeler.flow.read import Reader
from node_labeler.flow.sweep.read import read_cluster
from node_labeler.flow.threads import Workers
from node_labeler.model import Group, Hook
from node_labeler.settings import default_name
from node_labeler.tags.clusters import clusters_named_by
from node_labeler.tags.keys import is_ours
from node_labeler_cli.errors import CannotRun, for_operator
from node_labeler_cli.session.account import NO_DEADLINE
from node_labeler_cli.terminal import note


class Inventory:
    def __init__(self, labeler: Labeler) -> None:
        """Read the cluster. Raises `CannotRun` if any read fails, since a partial plan would mislead."""
        note(f"Reading the Nodes and instances of {labeler.settings.cluster_name}...")
        self.labeler = labeler
        with Workers(labeler.executor) as workers:
            self.snapshot = snapshot = read_cluster(labeler, workers, SweepBudget.until(NO_DEADLINE))
        self.instance_ids = self._checked(snapshot.instance_ids)
        self.hooks: dict[str, list[Hook]] = {}
        """The hooks of each group that belongs to this cluster."""
        joined = set(map(snapshot.group_name, snapshot.joined))
        for group in snapshot.groups.values():
            self._admit(group, has_nodes=group.name in joined)
        in_service = []
        for name in filter(self.is_enrolled, self.hooks):
            members = snapshot.groups[name].members
            in_service += [key for key, state in members.items() if state == "InService"]
        self.add(in_service)

    def add(self, ids: Collection[str]) -> None:
        """Take in those of these instances that EC2 knows, whether or not they have Nodes."""
        missing = set(ids).difference(self.instance_ids)
        with Workers(self.labeler.executor) as workers:
            reader = Reader(self.labeler, workers, self.snapshot)
            reader.add_instances(missing, NO_DEADLINE)
            snapshot = reader.snapshot
            groups = snapshot.groups.keys() & set(map(snapshot.group_name, missing))
            self.snapshot = reader.add_sources(groups, NO_DEADLINE)
        self.instance_ids += self._checked(sorted(missing & {*snapshot.instances, *snapshot.unread}))

    def is_tagged(self, group: str) -> bool:
        return any(map(is_ours, self.snapshot.groups[group].tags))

    def our_hook(self, group: str) -> Hook | None:
        return next(
            (hook for hook in self.hooks[group] if hook.name == self.labeler.settings.hook_name), None
        )

    def is_enrolled(self, group: str) -> bool:
        return self.is_tagged(group) or self.our_hook(group) is not None

    def _admit(self, group: Group, *, has_nodes: bool) -> None:
        """Keep the group's hooks if it is this cluster's, or may be."""
        settings = self.labeler.settings
        named = clusters_named_by(group.tags)
        if has_nodes or settings.cluster_name in named:
            self.hooks[group.name] = self.labeler.hooks.on_group(group.name, NO_DEADLINE)
            return

        # A group that names no cluster may be ours if it has our tags, or if an instance waits on a hook.
        may_be_ours = self.is_tagged(group.name) or "Pending:Wait" in group.members.values()
        if named or not may_be_ours:
            return
        hooks = self.labeler.hooks.on_group(group.name, NO_DEADLINE)
        has_our_hook = any(hook.name == settings.hook_name for hook in hooks)
        has_a_labelers_hook = any(hook.name.startswith(default_name("")) for hook in hooks)
        if has_our_hook or not has_a_labelers_hook:
            self.hooks[group.name] = hooks

    def _checked(self, ids: list[str]) -> list[str]:
        for read in [*self.snapshot.failures, *map(self.snapshot.subject, ids)]:
            if read.failure:
                raise CannotRun(for_operator(read.failure))
        return ids
