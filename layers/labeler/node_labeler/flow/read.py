"""Read a `Snapshot` in pages and batches. A failed read is recorded in it, and affects no other read."""

from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from node_labeler.aws.fleet import FILTER_VALUES, GROUP_NAMES, chunks
from node_labeler.aws.hooks import LAUNCHING
from node_labeler.decide.identity import IdentityRule, addresses_to_try
from node_labeler.decide.snapshot import Snapshot
from node_labeler.decide.subject import Host, Subject, Unread
from node_labeler.flow.budget import INSTANCE_SECONDS, OTHER_GROUPS_SECONDS
from node_labeler.flow.context import Context
from node_labeler.flow.threads import Workers
from node_labeler.flow.turns import shuffled
from node_labeler.model import Group, Hook, Instance, NodeGroup
from node_labeler.reasons import Failure
from node_labeler.tags.clusters import node_group_named_by
from node_labeler.timing import Deadline

READERS = 4
"""More threads than this would only hold more of EC2's large replies in memory at once."""
NODE_GROUP_READERS = 16
OTHER_GROUPS = 20
"""A sweep looks for our hook on at most this many groups that show no other sign of being ours."""

THE_CLUSTER = None
Since = Mapping[str | None, datetime]
"""For `THE_CLUSTER` and each group's node group, how old an earlier read may be. Others are read afresh."""


def read_again(
    context: Context, rule: IdentityRule, subject: Subject | Host, deadline: Deadline
) -> Subject | Host | Unread:
    """Read every source of one instance or host again, side by side."""
    with Workers(context.executor) as workers:
        if isinstance(subject, Host):
            snapshot = Reader(context, workers, Snapshot(rule, context.clock())).add_sources((), deadline)
            if not isinstance(snapshot.cluster_tags, Mapping):
                return Unread(snapshot.cluster_tags)
            return Host(subject.name, snapshot.cluster_tags, subject.claims, snapshot.read_at, subject.claims)

        key = subject.instance_id
        known = [subject.group] if subject.group else []
        # If EC2 now leaves out the tag that names the group, that must read as missing data.
        event_groups = {key: subject.group.name} if subject.group else {}
        reader = Reader(context, workers, Snapshot(rule, context.clock(), event_groups=event_groups))
        reader.start_groups(set(event_groups.values()), deadline)
        reader.start_sources(known, deadline)
        reader.add_instances([key], deadline)
        groups = reader.snapshot.groups_of([key])
        reader.add_groups(groups, deadline)
        fresh = reader.add_sources(groups & reader.snapshot.groups.keys(), deadline).subject(key)
    if isinstance(fresh, Unread):
        return fresh
    return replace(fresh, in_pool=subject.in_pool, on_hook=subject.on_hook, seen_before_tags=subject.claims)


class Reader:
    """Each step adds to `snapshot` what it lacks."""

    def __init__(
        self, context: Context, workers: Workers, snapshot: Snapshot, since: Since | None = None
    ) -> None:
        self._context, self._workers, self._since = context, workers, since or {}
        self._cluster: Future[tuple[Mapping[str, str], datetime] | Failure] | None = None
        self._node_groups: dict[str, Future[NodeGroup | Failure]] = {}
        self._group_reads: list[Future[dict[str, Group] | Failure]] = []
        self._groups_asked: set[str] = set()
        self.snapshot = snapshot

    def add(self, **fields: Any) -> Snapshot:
        self.snapshot = replace(self.snapshot, **fields)
        return self.snapshot

    def add_nodes(self, deadline: Deadline) -> None:
        def read() -> None:
            self.add(rule=self._context.rule(deadline), nodes=self._context.nodes.all(deadline).nodes)

        self.add(nodes_failure=self._workers.attempt(read), read_at=self._context.clock())

    def add_all_groups(self, deadline: Deadline) -> None:
        groups: dict[str, Group] = {}
        pages = ((each.name, each) for each in self._context.fleet.each_group(deadline))
        self.add(groups=groups, groups_failure=self._workers.attempt(partial(groups.update, pages)))

    def start_groups(self, names: set[str], deadline: Deadline) -> None:
        """Start to read the tags of these groups, beside whatever is read next."""
        if new := names - self._groups_asked:
            self._groups_asked |= new
            self._group_reads.append(self._workers.submit(partial(self._context.fleet.groups, new, deadline)))

    def add_groups(self, names: set[str], deadline: Deadline) -> None:
        """Add the tags of these groups, and of those that `start_groups` was given."""
        self.start_groups(names, deadline)
        for read in self._group_reads:
            reply = read.result()
            if isinstance(reply, Failure):
                self.add(groups_failure=reply)
            else:
                self.add(groups={**self.snapshot.groups, **reply})

    def add_groups_with_members(self, names: set[str], deadline: Deadline) -> None:
        """Add those of these groups that a failed listing left out. Its failure stands for any that fail."""
        read = partial(self._context.fleet.groups_with_members, deadline=deadline)
        parts = chunks(names - self.snapshot.groups.keys(), GROUP_NAMES)
        for _, reply in self._workers.map(read, parts, "groups"):
            if not isinstance(reply, Failure):
                self.add(groups={**self.snapshot.groups, **reply})

    def add_remembered_hooks(self, names: Iterable[str], deadline: Deadline) -> None:
        """Add our hook on those of these groups that had it within the last minute."""
        look_up = partial(self._context.hooks.ours_lately, deadline=deadline)
        for name, reply in self._workers.map(look_up, names, "groups"):
            if isinstance(reply, Hook):
                self.add(hooks={**self.snapshot.hooks, name: reply})

    def add_instances(self, ids: Iterable[str], deadline: Deadline) -> None:
        missing = set(ids) - self.snapshot.instances.keys() - self.snapshot.unread.keys()
        if missing and not self.snapshot.nodes_failure:
            failed = self._describe(self._context.fleet.instances, missing, deadline)
            self.add(unread={**self.snapshot.unread, **failed})

    def add_by_address(self, deadline: Deadline) -> None:
        """Add the instances of Nodes that name no instance id, or name a false one."""
        rule, fleet = self.snapshot.rule, self._context.fleet
        addresses = {address for node in self.snapshot.nodes for address in addresses_to_try(node)}
        for instance in self.snapshot.instances.values():
            if instance.vpc_id == rule.vpc_id and not instance.gone:
                addresses -= {instance.address, *instance.other_addresses}
        if not rule.trust_addresses:
            addresses = {address for address in addresses if ":" not in address}
        if not addresses:
            return

        read = fleet.at_any_address if rule.trust_addresses else fleet.at_addresses
        failures = dict.fromkeys(self._describe(read, addresses, deadline).values())
        found = self.snapshot.instances
        still_unread = {key: failure for key, failure in self.snapshot.unread.items() if key not in found}
        self.add(unread=still_unread, address_failures=list(failures))

    def add_pools(self, names: Iterable[str], deadline: Deadline) -> Snapshot:
        """Add the warm pools of these groups."""
        groups, soon = self.snapshot.groups, deadline.sparing(INSTANCE_SECONDS).within(INSTANCE_SECONDS)
        pooled = [name for name in shuffled(names, self.snapshot.read_at) if groups[name].has_warm_pool]
        pools = self._workers.map(
            lambda name: self._context.fleet.warm_pool(groups[name], soon), pooled, "groups"
        )
        return self.add(pools={**self.snapshot.pools, **dict(pools)}) if pooled else self.snapshot

    def add_our_hooks(self, names: Iterable[str], deadline: Deadline) -> None:
        """Add our hook on those of these groups where an instance waits, and the waiting instances."""
        soon = deadline.sparing(INSTANCE_SECONDS).within(INSTANCE_SECONDS)
        self._add_hooks([name for name in names if name in self.snapshot.waiting_groups], soon, assume=True)
        self.add_instances(self.snapshot.actions, deadline)

    def add_other_groups(self, names: Iterable[str], deadline: Deadline) -> None:
        """Look for our hook on groups that have no tag of ours and no Node, and add those that have it."""
        names = shuffled(names, self.snapshot.read_at)
        waiting = [name for name in names if name in self.snapshot.waiting_groups]
        pooled = [name for name in names if self.snapshot.groups[name].has_warm_pool and name not in waiting]
        # With no list of Nodes, any group where an instance waits may be ours, and need its heartbeats.
        blind = self.snapshot.nodes_failure is not None
        asked = waiting if blind else (waiting + pooled)[:OTHER_GROUPS]
        self.add_pools(self._add_hooks(asked, deadline.within(OTHER_GROUPS_SECONDS), assume=blind), deadline)
        self.add_instances(self.snapshot.actions, deadline)

    def start_sources(self, groups: Iterable[Group], deadline: Deadline) -> dict[str, str]:
        """Start to read the cluster and these groups' node groups, in this order. Return their names."""
        settings, sources = self._context.settings, self._context.sources
        if not settings.read_cluster_tags or self.snapshot.nodes_failure:
            return {}

        def read(name: str, group: str) -> NodeGroup:
            return sources.node_group(name, deadline.within(INSTANCE_SECONDS), self._since.get(group))

        if self.snapshot.cluster_tags is None and not self._cluster:
            task = partial(
                sources.cluster_tags, deadline.within(INSTANCE_SECONDS), self._since.get(THE_CLUSTER)
            )
            self._cluster = self._workers.submit(task, "cluster")
        managed = {each.name: name for each in groups if (name := node_group_named_by(each.tags, settings))}
        for group, name in managed.items():
            if name not in self._node_groups:
                self._node_groups[name] = self._workers.submit(
                    partial(read, name, group), "node groups", NODE_GROUP_READERS
                )
        return managed

    def add_sources(self, names: Iterable[str], deadline: Deadline) -> Snapshot:
        """Add the cluster's tags and these groups' managed node groups, if the settings ask for them."""
        groups = [self.snapshot.groups[name] for name in names if name not in self.snapshot.node_groups]
        managed = self.start_sources(groups, deadline)
        if managed:
            read = {group: self._node_groups[name].result() for group, name in managed.items()}
            self.add(node_groups={**self.snapshot.node_groups, **read})
        if self._cluster:
            reply = self._cluster.result()
            if isinstance(reply, Failure):
                self.add(cluster_tags=reply)
            else:
                tags, read_at = reply
                self.add(cluster_tags=tags, read_at=min(self.snapshot.read_at, read_at))
        return self.snapshot

    def _add_hooks(self, names: Iterable[str], deadline: Deadline, *, assume: bool) -> dict[str, Hook]:
        """Add our hook on these groups. With `assume`, a group that cannot be read is taken to have it."""
        hook_name = self._context.settings.hook_name
        if not hook_name:
            return {}
        ours = {}
        look_up = partial(self._context.hooks.ours, deadline=deadline)
        for name, reply in self._workers.map(look_up, names, "groups"):
            if isinstance(reply, Hook):
                ours[name] = reply
            elif isinstance(reply, Failure) and assume:
                # We answer by our hook's name, so a wrong guess touches nothing. This kind of hook gets the
                # most heartbeats.
                ours[name] = Hook(hook_name, LAUNCHING, 0, "CONTINUE")
        if ours:
            self.add(hooks={**self.snapshot.hooks, **ours})
        return ours

    def _describe(
        self,
        read: Callable[[Collection[str], str, Deadline], dict[str, Instance]],
        values: set[str],
        deadline: Deadline,
    ) -> dict[str, Failure]:
        """Add the instances that EC2 shows, and return the failure for each value in a chunk that failed."""
        instances, vpc_id = dict(self.snapshot.instances), self.snapshot.rule.vpc_id
        failed: dict[str, Failure] = {}
        parts = chunks(values, FILTER_VALUES)
        for chunk, reply in self._workers.map(
            lambda part: read(part, vpc_id, deadline), parts, "ec2", READERS
        ):
            if isinstance(reply, Failure):
                failed |= dict.fromkeys(chunk, reply)
            else:
                instances |= reply
        self.add(instances=instances)
        return failed
