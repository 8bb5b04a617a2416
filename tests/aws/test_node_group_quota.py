"""The real `Sources` under EKS's rate limit, on the simulation's clock. No server runs."""

from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError

from node_labeler.aws.sources import Sources
from node_labeler.reasons import Reason
from node_labeler_cli.sandbox.manners import RateLimit
from simulation import Background

MOST_NODE_GROUPS = 200
"""The number that docs/performance.md states."""


@pytest.fixture
def quota(world):
    """EKS allows 10 calls a second, of which another caller uses 3. Listing the Nodes takes 4 s."""
    limit, ticks = RateLimit(10, 10, world.timer.now), count(1)

    def other_caller():
        limit.admits()
        world.timer.at(next(ticks) / 3, other_caller)

    def describe_nodegroup(clusterName, nodegroupName):
        if not limit.admits():
            raise ClientError({"Error": {"Code": "TooManyRequestsException"}}, "DescribeNodegroup")
        return {"nodegroup": {"tags": world.node_groups[nodegroupName].tags}}

    eks = SimpleNamespace(
        describe_nodegroup=describe_nodegroup, describe_cluster=lambda name: {"cluster": {}}
    )
    context = world.context()
    sources = Sources(SimpleNamespace(client=lambda *_, **__: eks), context.settings, world.clock)
    world.context = lambda **_: replace(context, sources=sources, executor=Background)
    world.faults["all"] = lambda _, deadline: deadline.sleep(4)
    other_caller()
    return limit


def managed(world, number):
    """This many node groups, each with a Node in service."""
    names = [f"g{n}" for n in range(number)]
    for name in names:
        world.group(name)
        world.manage(name, roles=name)
        world.joined(name)
    return names


@pytest.mark.parametrize("number", [100, MOST_NODE_GROUPS])
def test_every_sweep_reads_every_node_group_and_leaves_the_other_caller_its_share(world, quota, number):
    names = managed(world, number)
    for minute in (1, 2):
        ready, dead = world.joined(names[-minute], 1, "Pending:Wait")[0], world.start(names[minute])
        assert world.sweep().completed
        assert (world.called("proceed"), world.called("hold")) == ([ready.id], [])
        assert world.reasons[dead.id] is Reason.NODE_NOT_FOUND
        world.timer.sleep(60 * minute - world.timer.seconds)
    assert quota.throttled == 0


def test_with_too_many_node_groups_a_sweep_releases_those_that_wait_and_names_those_left_unread(world, quota):
    names = managed(world, 2 * MOST_NODE_GROUPS)
    waiting = [world.joined(name, 1, "Pending:Wait")[0] for name in names[::20]]
    gated = [world.joined(name, gated=True)[0] for name in names[1::20]]

    assert not world.sweep().completed
    assert set(world.called("proceed")) == {each.id for each in waiting}
    assert [world.taints(each) for each in gated] == [set()] * len(gated)
    unlabelled = {each.group_name for each in world.machines.values() if not world.roles(each)}
    unread = {each.group: each.message for each in world.outcomes if not each.instance}
    assert unread.keys() == unlabelled
    assert 0 < len(unread) <= MOST_NODE_GROUPS
    assert all(f"node group managed-{name} was left unread" in unread[name] for name in unread)
