"""What a sweep does first, and what it does when time runs short. No server runs."""

import random
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import pytest

from node_labeler.flow.sweep import schedule
from node_labeler.flow.sweep.sweep import run_sweep
from node_labeler.reasons import Failure, Reason
from node_labeler.timing import Deadline


def failing(names, seconds):
    def fault(name, deadline):
        if name in names:
            deadline.sleep(seconds)
            raise Failure(Reason.CLUSTER_UNREACHABLE, "The webhook is down.")

    return fault


def test_releases_come_first_then_gated_nodes_then_heartbeats_then_drift(world):
    world.group("typo", roles="!")
    (drifted,), (held,) = world.joined("gpu"), world.joined("typo", 1, "Pending:Wait")
    (gated,), (waiting,) = world.joined("gpu", gated=True), world.joined("gpu", 1, "Pending:Wait")
    assert world.sweep().completed
    order = [waiting.dns_name, waiting.id, gated.dns_name, held.id, drifted.dns_name]
    assert world.called("patch", "proceed", "hold") == order


def test_groups_take_turns_in_an_order_that_changes_from_sweep_to_sweep(world):
    world.group("web", roles="web")
    world.joined("gpu", 30)
    few = {each.dns_name for each in world.joined("web", 3)}
    bare, orders = dict(world.cluster), set()
    for _ in range(5):
        world.cluster = dict(bare)
        world.timer.sleep(60)
        world.sweep()
        assert few < set(world.called("patch")[:6])
        orders.add(tuple(world.called("patch")))
    assert len(orders) == 5


@pytest.mark.parametrize("state", ["InService", "Pending:Wait"])
def test_a_group_whose_writes_keep_failing_slowly_stops_using_up_the_sweep(world, state):
    world.group("web", roles="web")
    stuck, healthy = world.joined("gpu", 150, state), world.joined("web", 50)
    world.faults["patch"] = failing({each.dns_name for each in stuck}, seconds=10)
    totals = world.sweep()
    assert all(world.roles(each) == {"web"} for each in healthy)
    assert (totals.completed, totals.left, world.timer.seconds) == (False, 148, 20)
    assert totals.held == (150 if state == "Pending:Wait" else 0)


def test_pools_take_turns_even_if_they_are_not_groups(world):
    def pool(name, number):
        instances = world.joined(None, number)
        for each in instances:
            tags = {"karpenter.sh/nodepool": name, "node-labeler:roles": name}
            world.machines[each.id] = replace(each, tags=tags)
        return instances

    stuck, healthy = pool("guarded", 200), pool("web", 20)
    world.faults["patch"] = failing({each.dns_name for each in stuck}, seconds=10)
    world.sweep()
    assert [world.roles(each) for each in healthy] == [{"web"}] * 20


def test_a_healthy_group_is_released_while_the_writes_of_forty_others_still_hang(world):
    stuck = set()
    for number in range(40):
        world.group(f"g{number}", roles="stuck")
        stuck |= {each.dns_name for each in world.joined(f"g{number}", 3, "Pending:Wait")}
    healthy = {each.id for each in world.joined("gpu", 20, "Pending:Wait")}
    released, timed_out = threading.Event(), []

    def hang(name, deadline):
        if name in stuck:
            if not released.wait(deadline.left):
                timed_out.append(name)
            raise Failure(Reason.CLUSTER_UNREACHABLE, "The webhook is down.")

    world.faults["patch"] = hang
    world.faults["proceed"] = lambda *_: set(world.called("proceed")) == healthy and released.set()
    run_sweep(replace(world.context(), executor=ThreadPoolExecutor), Deadline.after(50), lambda _: None)
    assert (set(world.called("proceed")), timed_out) == (healthy, [])


def test_node_groups_with_a_waiting_instance_or_a_gated_node_are_read_first(world):
    for name in [*map(str, range(30)), "waiting", "gated", "booting", "empty"]:
        world.group(name)
        world.manage(name, roles="worker")
        world.joined(name, 0 if name == "empty" else 1)
    world.joined("waiting", 1, "Pending:Wait")
    world.joined("gated", gated=True)
    world.start("booting")
    world.start("empty")
    world.sweep()
    first = {name.removeprefix("managed-") for name in world.called("node_group")[:4]}
    assert first == {"waiting", "gated", "booting", "empty"}


def test_nodes_that_fail_do_not_keep_the_rest_of_their_group_from_being_written(world):
    instances = world.joined("gpu", 60)
    world.faults["patch"] = failing({each.dns_name for each in instances[:50]}, seconds=0.01)
    assert world.sweep().left == 0
    assert all(world.roles(each) == {"gpu"} for each in instances[50:])


@pytest.mark.parametrize("lateness", [0, 59])
def test_a_thousand_held_instances_each_get_a_heartbeat_within_a_third_of_their_timeout(world, lateness):
    world.group("typo", roles="!")
    held = [world.start("typo") for _ in range(1000)]
    for call in ("hold", "proceed"):
        world.faults[call] = lambda _, deadline: deadline.sleep(0.075)
    sweeps, dice = defaultdict(lambda: [0]), random.Random(0)
    for minute in range(12):
        (healthy,) = world.joined("gpu", 1, "Pending:Wait")
        started = world.timer.seconds = 60 * minute + dice.choice([0, lateness])
        assert world.sweep().held == 1000
        assert world.called("proceed", "hold")[0] == healthy.id
        assert len(world.called("hold")) < 600
        for key in world.called("hold"):
            sweeps[key].append(started)
    assert max(b - a for each in held for a, b in pairwise([*sweeps[each.id], started])) <= 900 / 3


@pytest.mark.parametrize(("number", "timeout"), [(100, 7200), (150, 120)])
def test_a_few_held_instances_or_a_short_timeout_mean_a_heartbeat_in_every_sweep(world, number, timeout):
    world.group("typo", timeout, roles="!")
    held = {world.start("typo").id for _ in range(number)}
    for _ in range(3):
        world.timer.sleep(60)
        world.sweep()
        assert set(world.called("hold")) == held


@pytest.mark.parametrize("call", ["all", "instances", "warm_pool", "ours", "patch"])
def test_whatever_hangs_the_heartbeats_go_out_by_the_deadline(world, call):
    world.group("typo", roles="!")
    world.pooled.add("typo")
    world.joined("gpu", 20, "Pending:Wait")
    (held,) = world.joined("typo", 1, "Pending:Wait")
    world.faults[call] = world.hang()
    world.sweep()
    assert held.id in world.called("hold")
    assert len({each.instance for each in world.outcomes if each.hook}) == 21
    assert world.timer.seconds <= 50


def test_hook_calls_that_hang_in_many_groups_leave_time_for_the_heartbeats(world):
    world.group("typo", roles="!")
    held = world.start("typo")
    for number in range(20):
        world.group(f"g{number}", roles="gpu")
        world.joined(f"g{number}", 1, "Pending:Wait")
    world.faults["all"] = lambda _, deadline: deadline.sleep(8)
    world.faults["proceed"] = world.hang(Reason.AWS_ERROR)
    world.sweep()
    assert [second for second, name, key in world.calls if (name, key) == ("hold", held.id)] == [43]


def test_a_warm_pool_that_hangs_after_the_first_read_holds_its_entries_and_starves_nobody(world):
    world.group("warm", roles="warm")
    world.pooled.add("warm")
    entering = {world.start("warm", "Warmed:Pending:Wait").id for _ in range(20)}
    healthy = {each.id for each in world.joined("gpu", 20, "Pending:Wait")}
    world.faults["warm_pool"] = lambda *_: world.faults.update(warm_pool=world.hang(Reason.AWS_ERROR))
    assert world.sweep().held == 20
    assert (set(world.called("proceed")), set(world.called("hold"))) == (healthy, entering)


def test_other_peoples_groups_cost_a_bounded_look_and_cannot_fail_the_sweep(world):
    for number in range(400):
        world.group(name := f"theirs-{number}", timeout=None)
        world.pooled.add(name)
        world.start(name)
    (waiting,) = world.joined("gpu", 1, "Pending:Wait")
    assert (world.sweep().completed, world.called("warm_pool")) == (True, [])
    assert (world.called("ours")[0], len(world.called("ours")), world.called("proceed")) == (
        "gpu",
        21,
        [waiting.id],
    )

    world.faults["ours"] = world.hang()
    assert (world.sweep().completed, world.timer.seconds) == (True, 2)


def test_a_sweep_that_runs_out_of_time_to_decide_still_answers_hooks_and_says_so(world, monkeypatch):
    world.joined("gpu", 100)
    (waiting,) = world.joined("gpu", 1, "Pending:Wait")
    decide = schedule.decide
    monkeypatch.setattr(schedule, "decide", lambda *a, **k: (world.timer.sleep(1), decide(*a, **k))[1])
    totals = world.sweep()
    assert (totals.completed, world.called("proceed")) == (False, [waiting.id])
    assert totals.left in {65, 66}
    assert len(world.called("patch")) == 101 - totals.left
