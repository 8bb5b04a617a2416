"""Read a `Snapshot` in pages and batches.

A failed read is recorded in it, and does not affect other reads.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial

from node_labeler.aws.fleet import FILTER_VALUES, chunks
from node_labeler.aws.hooks import LAUNCHING
from node_labeler.decide.identity import IdentityRule, addresses_to_try, ids_to_try
from node_labeler.decide.schedule import shuffled
from node_labeler.decide.snapshot import Snapshot
from node_labeler.flow.budget import INSTANCE_SECONDS, OTHER_GROUPS_SECONDS, SweepBudget
from node_labeler.flow.context import Context, Instances
from node_labeler.flow.workers import Workers
from node_labeler.model import WAITING, Group, Hook
from node_labeler.reasons import Failure
from node_labeler.tags.clusters import EKS_CLUSTER_TAG
from node_labeler.tags.facts import NODE_GROUP_TAG
from node_labeler.timing import Deadline

READERS = 4
"""More threads than this would only hold more of EC2's large replies in memory at once."""
SOURCE_READERS = 16
OTHER_GROUPS = 20
"""A sweep looks for our hook on at most this many groups that show no other sign of being ours."""

_NOW: Mapping[str | None, datetime] = {}


def read_instances(
    context: Context,
    rule: IdentityRule,
    groups: Mapping[str, str | None],
    deadline: Deadline,
    since: Mapping[str | None, datetime] = _NOW,
) -> Snapshot:
    """Read some instances and their groups, as launch does.

    `groups` gives each id's group, if it is known.
    """
    named = {key: name for key, name in groups.items() if name}
    snapshot = Snapshot(rule, context.clock(), event_groups=named)
    try:
        instances = context.fleet.instances(groups.keys(), rule.vpc_id, deadline)
    except Failure as failure:
        return replace(snapshot, unread=dict.fromkeys(groups, failure))
    snapshot = replace(snapshot, instances=instances)
    names = {name for key, each in instances.items() if not each.gone and (name := snapshot.group_name(key))}
    try:
        snapshot = replace(snapshot, groups=context.fleet.groups(names, deadline))
    except Failure as failure:
        snapshot = replace(snapshot, groups_failure=failure)
    with Workers(context.executor) as workers:
        return add_sources(context, workers, snapshot, snapshot.groups, deadline, since)


def read_cluster(context: Context, workers: Workers, budget: SweepBudget) -> Snapshot:
    """Read every Node and every instance that belongs in the cluster, as a sweep does.

    The Nodes are read before the tags. The tags are therefore newer than every Node that was read, and a
    patch that is conditional on such a Node cannot undo newer work.
    """
    snapshot = _read_nodes(context, workers, budget.nodes)
    snapshot = _add_groups(context, workers, snapshot, budget.groups)
    named = {key for node in snapshot.nodes for key in ids_to_try(node)}
    snapshot = add_instances(context, workers, snapshot, named, budget.instances)
    snapshot = _add_by_address(context, workers, snapshot, budget.instances)

    ours = snapshot.our_groups
    snapshot = add_sources(context, workers, snapshot, ours, budget.reads)
    snapshot = add_pools(context, workers, snapshot, ours, budget.reads)
    snapshot = _add_hooks(context, workers, snapshot, ours, budget.reads)
    snapshot = add_instances(context, workers, snapshot, snapshot.actions, budget.reads)
    return _add_other_groups(context, workers, snapshot, snapshot.groups.keys() - ours, budget.reads)


def add_instances(
    context: Context, workers: Workers, snapshot: Snapshot, ids: Collection[str], deadline: Deadline
) -> Snapshot:
    """Add those of these instances that have not been read yet."""
    missing = set(ids) - snapshot.instances.keys() - snapshot.unread.keys()
    if not missing or snapshot.nodes_failure:
        return snapshot
    shown, failed = _in_chunks(workers, context.fleet.instances, missing, snapshot.rule, deadline)
    return replace(snapshot, instances={**snapshot.instances, **shown}, unread={**snapshot.unread, **failed})


def add_sources(
    context: Context,
    workers: Workers,
    snapshot: Snapshot,
    names: Collection[str],
    deadline: Deadline,
    since: Mapping[str | None, datetime] = _NOW,
) -> Snapshot:
    """Add the cluster's tags and these groups' managed node groups, if the settings ask for them.

    They are read in parallel. `since` says how old an earlier read of each group's node group may be and,
    under None, of the cluster.
    """
    settings, sources = context.settings, context.sources
    if not settings.read_cluster_tags or snapshot.nodes_failure:
        return snapshot
    deadline = deadline.sparing(INSTANCE_SECONDS).within(INSTANCE_SECONDS)
    cluster = None
    if snapshot.cluster_tags is None:
        cluster = workers.submit(
            partial(sources.cluster_tags, deadline, since.get(None)), "sources", SOURCE_READERS
        )
    # Only the group's own tags can say which node group it is, since a node may be able to tag its instance.
    managed = {
        name: tags[NODE_GROUP_TAG]
        for name in shuffled(set(names) - snapshot.node_groups.keys(), snapshot.read_at)
        if (tags := snapshot.groups[name].tags).get(NODE_GROUP_TAG) and not settings.off_eks
        if tags.get(EKS_CLUSTER_TAG, settings.cluster_name) == settings.cluster_name
    }
    node_groups = workers.map(
        lambda name: sources.node_group(managed[name], deadline, since.get(name)),
        managed,
        "sources",
        SOURCE_READERS,
    )
    snapshot = replace(snapshot, node_groups={**snapshot.node_groups, **dict(node_groups)})
    if cluster is None:
        return snapshot
    if isinstance(reply := cluster.result(), Failure):
        return replace(snapshot, cluster_tags=reply)
    return replace(snapshot, cluster_tags=reply[0], read_at=min(snapshot.read_at, reply[1]))


def add_pools(
    context: Context, workers: Workers, snapshot: Snapshot, names: Collection[str], deadline: Deadline
) -> Snapshot:
    """Add the warm pools of these groups."""
    deadline = deadline.sparing(INSTANCE_SECONDS).within(INSTANCE_SECONDS)
    pooled = [name for name in shuffled(names, snapshot.read_at) if snapshot.groups[name].has_warm_pool]
    pools = workers.map(
        lambda name: context.fleet.warm_pool(snapshot.groups[name], deadline), pooled, "groups"
    )
    return replace(snapshot, pools={**snapshot.pools, **dict(pools)}) if pooled else snapshot


def _read_nodes(context: Context, workers: Workers, deadline: Deadline) -> Snapshot:
    def read() -> Snapshot:
        rule = context.rule(deadline)
        nodes = context.nodes.all(deadline).nodes
        return Snapshot(rule, context.clock(), nodes)

    listed = workers.attempt(read)
    return (
        Snapshot(IdentityRule(""), context.clock(), nodes_failure=listed)
        if isinstance(listed, Failure)
        else listed
    )


def _add_groups(context: Context, workers: Workers, snapshot: Snapshot, deadline: Deadline) -> Snapshot:
    groups: dict[str, Group] = {}
    failure = workers.attempt(
        lambda: groups.update((each.name, each) for each in context.fleet.each_group(deadline))
    )
    return replace(snapshot, groups=groups, groups_failure=failure)


def _add_by_address(context: Context, workers: Workers, snapshot: Snapshot, deadline: Deadline) -> Snapshot:
    """Add the instances of Nodes that name no instance id, or name a false one."""
    rule = snapshot.rule
    live = [each for each in snapshot.instances.values() if each.vpc_id == rule.vpc_id and not each.gone]
    known = {address for each in live for address in (each.address, *each.other_addresses)}
    addresses = {address for node in snapshot.nodes for address in addresses_to_try(node)} - known
    if rule.trust_addresses:
        read = context.fleet.at_any_address
    else:
        read, addresses = context.fleet.at_addresses, {each for each in addresses if ":" not in each}
    if not addresses:
        return snapshot
    shown, failed = _in_chunks(workers, read, addresses, rule, deadline)
    return replace(
        snapshot,
        instances={**snapshot.instances, **shown},
        unread={key: failure for key, failure in snapshot.unread.items() if key not in shown},
        address_failures=list(dict.fromkeys(failed.values())),
    )


def _add_hooks(
    context: Context, workers: Workers, snapshot: Snapshot, names: Collection[str], deadline: Deadline
) -> Snapshot:
    """Add our hook on those of our groups where an instance waits."""
    waiting = {snapshot.group_name(key) for key, state in snapshot.states.items() if state in WAITING}
    deadline = deadline.sparing(INSTANCE_SECONDS).within(INSTANCE_SECONDS)
    hooks = _find_hooks(context, workers, [name for name in names if name in waiting], deadline, assume=True)
    return replace(snapshot, hooks={**snapshot.hooks, **hooks}) if hooks else snapshot


def _add_other_groups(
    context: Context, workers: Workers, snapshot: Snapshot, names: Collection[str], deadline: Deadline
) -> Snapshot:
    """Look for our hook on groups that have no tag of ours and no Node, and take in those that have it."""
    groups = [snapshot.groups[name] for name in shuffled(names, snapshot.read_at)]
    waiting = [group.name for group in groups if WAITING.intersection(group.members.values())]
    pooled = [group.name for group in groups if group.has_warm_pool and group.name not in waiting]
    soon = deadline.within(OTHER_GROUPS_SECONDS)
    if snapshot.nodes_failure:
        # With no list of Nodes, any group where an instance waits may be ours, and need its heartbeats.
        hooks = _find_hooks(context, workers, waiting, soon, assume=True)
    else:
        hooks = _find_hooks(context, workers, (waiting + pooled)[:OTHER_GROUPS], soon, assume=False)
    if not hooks:
        return snapshot
    snapshot = add_pools(
        context, workers, replace(snapshot, hooks={**snapshot.hooks, **hooks}), hooks, deadline
    )
    snapshot = add_sources(context, workers, snapshot, hooks, deadline)
    return add_instances(context, workers, snapshot, snapshot.actions, deadline)


def _find_hooks(
    context: Context, workers: Workers, names: Collection[str], deadline: Deadline, *, assume: bool
) -> dict[str, Hook]:
    """Find our hook on each of these groups.

    With `assume`, a group whose hooks cannot be read is treated as having our hook, with ABANDON and a short
    timeout.
    """
    if not context.settings.hook_name:
        return {}
    # We answer by our hook's name, so a wrong guess touches nothing.
    worst = Hook(context.settings.hook_name, LAUNCHING, 0, "ABANDON") if assume else None
    replies = workers.map(lambda name: context.hooks.ours(name, deadline), names, "groups")
    hooks = {name: worst if isinstance(hook, Failure) else hook for name, hook in replies}
    return {name: hook for name, hook in hooks.items() if hook}


def _in_chunks(
    workers: Workers,
    read: Callable[[Collection[str], str, Deadline], Instances],
    values: Collection[str],
    rule: IdentityRule,
    deadline: Deadline,
) -> tuple[Instances, dict[str, Failure]]:
    """Return the instances that EC2 showed and, for each value in a chunk that failed, the failure."""
    shown: Instances = {}
    failed: dict[str, Failure] = {}
    parts = chunks(values, FILTER_VALUES)
    for chunk, result in workers.map(
        lambda part: read(part, rule.vpc_id, deadline), parts, "instances", READERS
    ):
        if isinstance(result, Failure):
            failed |= dict.fromkeys(chunk, result)
        else:
            shown |= result
    return shown, failed
