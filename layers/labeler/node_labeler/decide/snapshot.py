"""What one round of reads gave. Launch, the sweep and the commands all get their `Subject`s from here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from node_labeler.decide.hosts import may_be_host
from node_labeler.decide.identity import Claims, IdentityRule, addresses_to_try
from node_labeler.decide.subject import HOST_KEY, TAG_LAG, Host, Subject, Unread
from node_labeler.model import ENTERING_POOL, WAITING, Action, Group, Hook, Instance, Node, NodeGroup
from node_labeler.own_keys import is_marked_as_host
from node_labeler.reasons import Failure


@dataclass(frozen=True)
class Snapshot:
    rule: IdentityRule
    read_at: datetime
    """When the first tags were read, which was after the Nodes."""
    nodes: Sequence[Node] = ()
    nodes_failure: Failure | None = None
    groups: Mapping[str, Group] = field(default_factory=dict)
    groups_failure: Failure | None = None
    """Why some groups, or all, are missing."""
    instances: Mapping[str, Instance] = field(default_factory=dict)
    """The instances that EC2 showed."""
    unread: Mapping[str, Failure] = field(default_factory=dict)
    """The instances whose read failed."""
    address_failures: Sequence[Failure] = ()
    """The failed searches for instances at the Nodes' addresses."""
    pools: Mapping[str, Mapping[str, str] | Failure] = field(default_factory=dict)
    """For each warm pool that was read, its members' lifecycle states."""
    hooks: Mapping[str, Hook] = field(default_factory=dict)
    """Our hook, on each group where it was looked for and found."""
    event_groups: Mapping[str, str] = field(default_factory=dict)
    """The group that each instance's event names. It is used when the instance's tags name no group."""
    cluster_tags: Mapping[str, str] | Failure | None = None
    """The cluster's tags, or None if this run does not read them."""
    node_groups: Mapping[str, NodeGroup | Failure] = field(default_factory=dict)
    """The managed node groups that were read, by the name of their Auto Scaling group."""

    def find(self, key: str) -> Subject | Host | Unread:
        """Look up an instance by its id, or a host by its key in `hosts`."""
        return self.hosts[key] if key.startswith(HOST_KEY) else self.subject(key)

    def subject(self, instance_id: str) -> Subject | Unread:
        name = self.group_name(instance_id)
        instance = self.instances.get(instance_id)
        if instance is None:
            return Unread(self.nodes_failure or self.unread.get(instance_id), instance_id, name)
        claims, reply = self.claims.on(instance), self.node_groups.get(name or "")
        node_group = None if isinstance(reply, Failure) else reply
        group_failure = self._group_failure(instance, name)
        source_failure = next(
            (each for each in (reply, self.cluster_tags) if isinstance(each, Failure)), None
        )
        return Subject(
            instance,
            group=self.groups.get(name or ""),
            claims=claims,
            in_pool=self.states.get(instance_id, "").startswith("Warmed"),
            # A group that is named but not shown yet must read as missing, never as "no group".
            group_unread=bool(name and name not in self.groups),
            read_at=min(self.read_at, node_group.read_at) if node_group else self.read_at,
            seen_before_tags=claims,
            cluster_tags=None if isinstance(self.cluster_tags, Failure) else self.cluster_tags,
            node_group=node_group,
            failure=group_failure or source_failure,
            partly_read=source_failure is not None and group_failure is None,
            on_hook=instance_id in self.actions or instance_id in self.event_groups,
        )

    def group_name(self, instance_id: str) -> str | None:
        if instance_id in self._members:
            name, _ = self._members[instance_id]
            return name
        instance = self.instances.get(instance_id)
        if instance and instance.group_name:
            return instance.group_name
        return self.event_groups.get(instance_id)

    def groups_of(self, instance_ids: Iterable[str]) -> set[str]:
        """Name the groups of those of these instances that EC2 showed, and that are not gone."""
        live = (key for key in instance_ids if key in self.instances and not self.instances[key].gone)
        return set(filter(None, map(self.group_name, live)))

    @cached_property
    def claims(self) -> Claims:
        return Claims(self.rule, self.nodes)

    @cached_property
    def states(self) -> dict[str, str]:
        """Return the lifecycle state of each instance in a group or its warm pool."""
        return {key: state for key, (_, state) in self._members.items()}

    @cached_property
    def waiting_groups(self) -> set[str]:
        """Return the groups where an instance waits on a launch hook, ours or not."""
        return {group for group, state in self._members.values() if state in WAITING}

    @cached_property
    def actions(self) -> dict[str, Action]:
        """Return the instances that wait on our hook. These are known even when the cluster is down."""
        return {
            key: Action(
                group,
                key,
                entering_pool=state == ENTERING_POOL,
                abandons=hook.default_result == "ABANDON",
                timeout=hook.timeout,
            )
            for key, (group, state) in self._members.items()
            if state in WAITING and (hook := self.hooks.get(group))
        }

    @cached_property
    def joined(self) -> list[str]:
        """Return the instances that some Node claims to be."""
        return [key for key, instance in self.instances.items() if self.claims.on(instance)]

    @cached_property
    def hosts(self) -> dict[str, Host]:
        """Return the Nodes that are known to have no instance.

        There are none unless the cluster's tags were read.
        """
        if self.cluster_tags is None or isinstance(self.cluster_tags, Failure):
            return {}
        claiming = {node.name for key in self.joined for node in self.claims.on(self.instances[key])}

        hosts = {}
        for node in self.nodes:
            if node.name in claiming or not may_be_host(node):
                continue
            # If the search for an instance at its address failed, it may have one after all.
            is_unsure = self.address_failures and addresses_to_try(node)
            if is_marked_as_host(node) or not is_unsure:
                hosts[HOST_KEY + node.name] = Host(
                    node.name, self.cluster_tags, (node,), self.read_at, (node,)
                )
        return hosts

    @property
    def instance_ids(self) -> list[str]:
        """Return the instances that a sweep decides about."""
        # A failure to list the groups is reported once, and not again for each serving instance that it
        # affects.
        joined = [key for key in self.joined if not self._hidden_by_groups_failure(self.instances[key])]
        return list(dict.fromkeys([*self.actions, *joined, *self.unread]))

    @property
    def failures(self) -> list[Unread]:
        """Return the failed reads that belong to no single instance."""
        whole = [self.nodes_failure, self.groups_failure, self.cluster_tags, *self.address_failures]
        by_group = [*self.pools.items(), *self.node_groups.items()]
        return [
            *(Unread(each) for each in whole if isinstance(each, Failure)),
            *(Unread(each, group_name=name) for name, each in by_group if isinstance(each, Failure)),
        ]

    @cached_property
    def _members(self) -> dict[str, tuple[str, str]]:
        """Return the group and lifecycle state of each instance."""
        listed = [(name, group.members) for name, group in self.groups.items()]
        pooled = [(name, pool) for name, pool in self.pools.items() if not isinstance(pool, Failure)]
        return {key: (name, state) for name, members in listed + pooled for key, state in members.items()}

    def _group_failure(self, instance: Instance, group_name: str | None) -> Failure | None:
        """Find the failed read, if any, of the instance's group or of the warm pool that it may be in."""
        if self._hidden_by_groups_failure(instance):
            return self.groups_failure
        outside_pool = instance.id in self.states or instance.id in self.event_groups
        pool = None if outside_pool else self.pools.get(group_name or "")
        return pool if isinstance(pool, Failure) else None

    def _hidden_by_groups_failure(self, instance: Instance) -> bool:
        if not self.groups_failure:
            return False
        if name := self.group_name(instance.id):
            return name not in self.groups
        # The tag that names its group may be one of those that EC2 has yet to show.
        return not instance.tags or self.read_at - instance.created < TAG_LAG
