"""When launch reads, waits, retries and gives up. No server runs."""

from dataclasses import replace
from functools import partial

import pytest

from node_labeler.kube.errors import Stale
from node_labeler.own_keys import is_gated
from node_labeler.reasons import Reason
from simulation import raising


def reasons(outcomes):
    return sorted(outcome.reason.value for outcome in outcomes)


def steps(world):
    return [name for _, name, _ in world.calls if name in {"instances", "dry run", "patch", "proceed"}]


@pytest.mark.parametrize(
    ("second", "gated", "expected"),
    [
        (9, False, ["instances", "patch", "proceed"]),
        (9, True, ["instances", "dry run", "patch", "proceed"]),
        (11, False, ["instances", "patch", "instances", "proceed"]),
        (11, True, ["instances", "instances", "dry run", "patch", "proceed"]),
    ],
)
def test_old_tags_may_label_an_open_node_but_lift_no_gate_and_complete_no_hook(
    world, second, gated, expected
):
    instance = world.start("gpu")
    world.timer.at(second, partial(world.register, instance, gated))
    assert reasons(world.launch(instance)) == ["Labeled"]
    assert steps(world) == expected


def test_a_correction_before_the_hook_is_answered_may_still_add_noexecute(world):
    instance = world.start("gpu")
    world.timer.at(30, lambda: world.group("gpu", roles="new", taints="t:NoExecute"))
    world.timer.at(60, partial(world.register, instance))
    assert reasons(world.launch(instance)) == ["Labeled"]
    assert (world.roles(instance), world.taints(instance)) == ({"new"}, {"t:NoExecute"})


def test_tags_that_age_during_a_slow_patch_are_read_again_before_the_hook(world):
    instance = world.start("gpu")
    world.timer.at(5, partial(world.register, instance))
    world.faults["patch"] = lambda _, deadline: deadline.sleep(8)
    world.launch(instance)
    assert steps(world) == ["instances", "patch", "instances", "proceed"]


def test_tags_that_age_during_the_dry_run_lift_no_gate(world):
    instance = world.start("gpu")
    world.timer.at(5, partial(world.register, instance, True))
    world.faults["dry run"] = lambda _, deadline: deadline.sleep(8)
    world.launch(instance)
    assert steps(world) == ["instances", "dry run", "instances", "dry run", "patch", "proceed"]


def test_a_batch_whose_nodes_arrive_over_thirty_seconds_shares_its_fresh_reads(world):
    instances = [world.start("gpu") for _ in range(100)]
    for number, instance in enumerate(instances):
        world.timer.at(40 + 0.3 * number, partial(world.register, instance, True))
    assert reasons(world.launch(*instances)) == ["Labeled"] * 100
    assert (len(world.called("instances")), len(world.called("all"))) == (4, 1)


def test_a_failed_fresh_read_holds_only_the_instance_that_needed_it(world):
    first, second = world.start("gpu"), world.start("gpu")
    world.timer.at(21, lambda: world.faults.update(groups=raising(Reason.AWS_ERROR)))
    world.timer.at(30, partial(world.register, first, True))
    world.timer.at(50, world.faults.clear)
    world.timer.at(60, partial(world.register, second, True))
    assert [(each.reason, each.hook) for each in world.launch(first, second)] == [
        (Reason.AWS_ERROR, "held"),
        (Reason.LABELED, "continued"),
    ]
    assert is_gated(world.node(first))


def test_a_failed_read_of_groups_does_not_touch_an_old_instance_that_has_none(world):
    grouped, alone = world.start("gpu"), world.start(None, age=300)
    world.machines[alone.id] = replace(alone, tags={"node-labeler:roles": "spot"})
    world.register(alone)
    world.faults["groups"] = raising(Reason.AWS_ERROR)
    assert reasons(world.launch(grouped, alone)) == ["AwsError", "Labeled"]


def test_a_lone_launch_watches_its_own_names_and_lists_once_more_if_no_node_comes(world):
    instance = world.start("gpu")
    assert reasons(world.launch(instance)) == ["NodeNotFound"]
    assert world.called("named", "follow", "all") == [[instance.dns_name, instance.id]] * 2 + [None]
    assert world.timer.seconds == 300


def test_an_instance_that_ec2_never_shows_is_read_ever_more_slowly_and_costs_no_list(world):
    booting, hidden = world.start("gpu"), world.start("gpu")
    del world.machines[hidden.id]
    assert reasons(world.launch(booting, hidden)) == ["AwsError", "NodeNotFound"]
    assert [second for second, name, _ in world.calls if name == "all"] == [0, 300]
    assert 300 / 8 < len(world.called("instances")) < 300 / 4 + 8


def test_a_young_instance_with_no_tag_at_all_is_read_again_for_ten_seconds_and_not_waited_for(world):
    assert reasons(world.watch(world.start(None))) == ["NoTags"]
    reads = [second for second, name, _ in world.calls if name == "instances"]
    assert (reads[0], reads[-1], world.called("all", "named", "follow")) == (0, 10, [])


def test_an_expired_watch_is_followed_by_one_list_and_a_new_watch(world):
    instance = world.start("gpu")
    world.timer.at(1, partial(world.tell, Stale(410, "The version is too old.")))
    world.timer.at(5, partial(world.register, instance))
    assert reasons(world.launch(instance)) == ["Labeled"]
    assert [name for _, name, _ in world.calls if name in {"named", "follow"}] == ["named", "follow"] * 2


@pytest.mark.parametrize("call", ["instances", "groups", "all", "dry run", "patch", "announce", "proceed"])
def test_whatever_hangs_each_instance_gets_one_outcome_by_the_deadline(world, call):
    instances = [*world.joined("gpu", 3, "Pending:Wait", gated=True), world.start("gpu")]
    world.faults[call] = world.hang()
    outcomes = world.launch(*instances, seconds=100, wait_seconds=840)
    assert sorted(each.instance for each in outcomes) == [each.id for each in instances]
    assert world.timer.seconds <= 100


def test_a_bug_in_one_instances_work_is_raised_after_the_others_are_in_service(world):
    broken, sound = world.joined("gpu", 2, "Pending:Wait")
    world.faults["patch"] = lambda name, _: 1 / (name != broken.dns_name)
    with pytest.raises(ZeroDivisionError):
        world.launch(broken, sound)
    assert world.called("proceed") == [sound.id]


def test_a_node_that_never_stops_changing_gets_ten_tries(world):
    (instance,) = world.joined("gpu", 1, "Pending:Wait")
    world.faults["patch"] = lambda *_: world.store(world.node(instance))
    assert reasons(world.launch(instance)) == ["ClusterUnreachable"]
    assert len(world.called("patch")) == 10


def test_the_gate_is_put_back_if_only_the_real_patch_falls_short(world):
    (instance,) = world.joined("gpu", 1, "Pending:Wait", gated=True)
    world.admit = lambda node, dry_run: (
        node if dry_run else replace(node, taints=tuple(t for t in node.taints if t.key != "dedicated"))
    )
    (outcome,) = world.launch(instance)
    assert (outcome.reason, outcome.hook, is_gated(world.node(instance))) == (Reason.REJECTED, "held", True)
    assert "taint dedicated=gpu:NoSchedule" in outcome.message


def test_a_gate_that_cannot_be_put_back_is_reported(world):
    (instance,) = world.joined("gpu", 1, "Pending:Wait", gated=True)
    world.admit = lambda node, dry_run: node if dry_run else replace(node, taints=())
    (outcome,) = world.launch(instance)
    assert (outcome.reason, "gate could not be put back" in outcome.message) == (Reason.REJECTED, True)
