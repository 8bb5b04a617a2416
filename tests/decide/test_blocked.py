"""Work that waits for a person gets a Warning Event, and counts in BlockedNodes. No server runs."""

from dataclasses import replace

import pytest

from node_labeler.flow.sweep.notices import MOST_NOTICES
from node_labeler.reasons import Reason
from simulation import raising


def block(world, instance, reason):
    world.tag("gpu", roles="gpu more")
    match reason:
        case "InvalidTags":
            world.tag("gpu", taints="oops")
        case "NeedsApproval":
            world.tag("gpu", taints=None)
        case "NeedsEviction":
            world.tag("gpu", {"node-labeler:taints:2": "drain:NoExecute"})
        case "IdentityMismatch":
            world.store(replace(world.node(instance), provider_id="i-0123456789abcdef0"))
        case "Rejected":
            world.admit = lambda *_: world.node(instance)
        case _:
            world.faults["patch"] = raising(Reason(reason))


def names(world):
    return {notice.name for notice in world.called("warn")}


@pytest.mark.parametrize(
    "reason", ["InvalidTags", "IdentityMismatch", "NeedsApproval", "NeedsEviction", "Rejected", "Forbidden"]
)
def test_each_blocking_reason_has_a_warning_whose_name_stays_the_same_while_it_lasts(world, reason):
    (instance,) = world.serving("gpu")
    block(world, instance, reason)
    seen = set()
    for _ in range(3):
        world.timer.sleep(60)
        assert world.sweep().blocked == (reason != "IdentityMismatch")
        (notice,), (outcome,) = world.called("warn"), world.outcomes
        assert (notice.node.name, notice.reason, notice.message) == (
            instance.dns_name,
            reason,
            outcome.message,
        )
        seen.add(notice.name)
    assert len(seen) == 1


def test_a_fault_that_passes_by_itself_blocks_nothing(world):
    block(world, *world.serving("gpu"), "ClusterUnreachable")
    assert (world.sweep().blocked, names(world)) == (0, set())


def test_a_new_cause_gets_a_new_warning_but_a_new_count_does_not(world):
    *_, last = world.serving("gpu", 3)
    world.tag("gpu", roles=None)
    world.sweep()
    first = names(world)
    del world.cluster[last.dns_name]
    world.sweep()
    assert len(names(world) & first) == 2
    world.tag("gpu", taints=None)
    world.sweep()
    assert len(names(world) - first) == 2


def test_a_sweep_posts_a_bounded_number_and_every_node_gets_its_turn(world):
    world.group("small", roles="!")
    world.joined("gpu", 2 * MOST_NOTICES)
    (rare,) = world.joined("small")
    world.tag("gpu", roles="!")
    warned = set()
    for _ in range(15):
        world.timer.sleep(60)
        assert world.sweep().blocked == len(world.cluster)
        posted = [notice.node.name for notice in world.called("warn")]
        assert (len(posted), rare.dns_name in posted) == (MOST_NOTICES, True)
        warned.update(posted)
    assert warned == world.cluster.keys()


@pytest.mark.parametrize("hangs", [False, True], ids=["refused", "hangs"])
def test_warnings_that_cannot_be_posted_cost_no_other_work(world, hangs):
    world.group("typo", roles="!")
    world.joined("typo", 5)
    (healthy,) = world.joined("gpu")
    world.faults["warn"] = world.hang() if hangs else raising(Reason.FORBIDDEN)
    totals = world.sweep()
    assert (totals.completed, totals.blocked, world.roles(healthy)) == (True, 5, {"gpu"})
    assert world.called("warn")


def test_held_and_gated_nodes_get_a_warning_but_are_not_serving(world):
    world.tag("gpu", roles="!")
    world.joined("gpu", 1, "Pending:Wait")
    world.joined("gpu", gated=True)
    assert (world.sweep().blocked, len(names(world))) == (0, 2)


def test_a_dry_run_posts_no_warning(world):
    block(world, *world.serving("gpu"), "InvalidTags")
    assert (world.sweep(dry_run=True).blocked, names(world)) == (1, set())


@pytest.mark.parametrize("calls", ["all", "each_group groups_with_members"])
def test_a_sweep_that_could_not_look_does_not_say_that_nothing_is_blocked(world, calls):
    block(world, *world.serving("gpu"), "InvalidTags")
    world.faults |= dict.fromkeys(calls.split(), raising(Reason.AWS_ERROR))
    assert world.sweep().blocked is None
