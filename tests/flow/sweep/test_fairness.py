"""A fault in one group, or a group that is none of ours, delays no other group's work."""

import json
import re
from datetime import timedelta
from itertools import count

import pytest

from node_labeler_cli.sandbox import faults

COMPLETE = "autoscaling:CompleteLifecycleAction"
HEARTBEAT = "autoscaling:RecordLifecycleActionHeartbeat"
GROUPS = "autoscaling:DescribeAutoScalingGroups"
POOL = "autoscaling:DescribeWarmPool"


def sweeps_completed(capsys):
    lines = capsys.readouterr().out.splitlines()
    return sum(sum(json.loads(line)["SweepsCompleted"]) for line in lines if '"SweepsCompleted"' in line)


def heartbeats(sandbox):
    return [call.params["InstanceId"] for call in sandbox.aws.calls if call.action == HEARTBEAT]


def test_a_healthy_instance_is_released_before_any_held_one_gets_its_heartbeat(sandbox, sweep):
    held = sandbox.group("a-typo", roles="!").launch_many(30)
    healthy = sandbox.group("web", roles="web").launch()
    healthy.register(gated=True)

    assert sweep().reasons[healthy.id] == "Labeled"
    answers = [call.action for call in sandbox.aws.calls if call.action in {COMPLETE, HEARTBEAT}]
    assert answers.index(COMPLETE) == 0
    assert sorted(heartbeats(sandbox)) == sorted(each.id for each in held)


def test_more_held_instances_than_a_sweep_can_reach_take_turns_and_none_times_out(
    sandbox, sweep, quick_retries
):
    group = sandbox.group("typo", roles="!")
    group.hook(timeout=720)
    held = group.launch_many(110)
    start, turns = sandbox.clock(), []
    for minute in range(13):
        sandbox.clock.advance(seconds=(start + timedelta(minutes=minute) - sandbox.clock()).total_seconds())
        turns.append(allow_100_heartbeats(sandbox))
        sweep()

    assert {each.state for each in held} == {"Pending:Wait"}
    # Four sweeps are a third of the hook's timeout.
    for first in range(len(turns) - 3):
        assert set().union(*turns[first : first + 4]) == {each.id for each in held}


def allow_100_heartbeats(sandbox):
    """Throttle the rest. The set that is returned fills with the instances that got one."""
    calls, reached = count(), set()

    def limit(call, forward):
        if next(calls) >= 100:
            return faults.throttle(call, forward)
        reached.add(call.params["InstanceId"])
        return forward()

    sandbox.aws.heal()
    sandbox.aws.intercept(HEARTBEAT, limit)
    return reached


def test_a_webhook_that_is_down_for_one_group_leaves_another_done_within_two_sweeps(sandbox):
    blocked = sandbox.group("blocked", hooked=False, roles="blocked").launch_many(36)
    healthy = sandbox.group("healthy", hooked=False, roles="healthy").launch_many(12)
    for pool, instances in (("blocked", blocked), ("healthy", healthy)):
        for instance in instances:
            instance.register(labels={"pool": pool})

    with sandbox.webhook(down=True, selector={"pool": "blocked"}):
        for _ in range(2):
            if not all(each.node.roles for each in healthy):
                sandbox.function("sweep")()
                sandbox.clock.advance(minutes=1)

    assert [each.node.roles for each in healthy] == [{"healthy"}] * len(healthy)
    assert not any(each.node.roles for each in blocked)


@pytest.mark.parametrize(
    ("pools", "fault"),
    [(1, faults.hang), (1, faults.aws_error("AccessDenied")), (12, lambda _, forward: forward())],
    ids=["hangs", "denied", "many"],
)
def test_the_warm_pools_of_other_peoples_groups_are_not_read(sandbox, gpu, capsys, pools, fault):
    for number in range(pools):
        sandbox.group(f"theirs-{number}", hooked=False).launch(into_pool=True)
    instance = gpu.launch()
    instance.register()
    sandbox.aws.intercept(POOL, fault)

    assert sandbox.function("sweep")().reasons == {instance.id: "Labeled"}
    assert (instance.state, sweeps_completed(capsys), sandbox.aws.count(POOL)) == ("InService", 1, 0)


def test_looking_for_our_hook_on_other_peoples_groups_cannot_fail_the_sweep(sandbox, gpu, sweep, capsys):
    theirs = sandbox.group("theirs", hooked=False)
    theirs.hook("their-hook")
    theirs.launch()
    theirs.launch(into_pool=True)
    instance = gpu.launch()
    instance.register()
    denied = faults.aws_error("AccessDenied")
    sandbox.aws.intercept(
        "autoscaling:*",
        lambda call, go: denied(call, go) if call.params.get("AutoScalingGroupName") == "theirs" else go(),
    )
    assert (sweep().reasons, sweeps_completed(capsys)) == ({instance.id: "Labeled"}, 1)


def test_a_group_with_our_hook_and_no_other_sign_of_us_still_has_its_pool_entries_continued(sandbox, sweep):
    entering = sandbox.group("bare").launch(into_pool=True)
    assert (sweep().reason, entering.state) == ("WarmPool", "Warmed:Stopped")


def test_instances_on_the_first_page_of_groups_get_heartbeats_when_the_second_fails(
    sandbox, sweep, capsys, quick_retries
):
    instance = sandbox.group("typo", roles="!").launch()
    broken = faults.aws_error("InternalFailure", status=500)
    promise_more = faults.edit_reply(
        lambda xml: re.sub("(?=</DescribeAutoScalingGroupsResult>)", "<NextToken>more</NextToken>", xml)
    )
    sandbox.aws.intercept(
        GROUPS, lambda call, go: (broken if "NextToken" in call.params else promise_more)(call, go)
    )

    assert "AwsError" in [result["reason"] for result in sweep().results]
    assert (heartbeats(sandbox), sweeps_completed(capsys)) == ([instance.id], 0)
