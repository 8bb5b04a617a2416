"""While the labeler runs, an instance on our hook enters service only once it is labelled."""

import pytest

from node_labeler_cli.sandbox import faults

HEARTBEAT = "autoscaling:RecordLifecycleActionHeartbeat"


def without_token(event):
    detail = dict(event["detail"])
    del detail["LifecycleActionToken"]
    return event | {"detail": detail}


def test_a_continue_hook_is_kept_open_until_a_wrong_tag_is_mended(sandbox, gpu, sweep):
    gpu.hook(timeout=150, default="CONTINUE")
    gpu.tag(roles="gpu!")
    instance = gpu.launch()
    instance.register()
    for _ in range(4):
        assert sweep().reason == "InvalidTags"
        sandbox.clock.advance(minutes=1)
        assert instance.state == "Pending:Wait"

    gpu.tag(roles="gpu")
    assert (sweep().reason, instance.state, instance.node.roles) == ("Labeled", "InService", {"gpu"})


@pytest.mark.parametrize(
    "call", ["ec2:DescribeInstances", "eks:DescribeCluster", "list nodes", "patch nodes"]
)
def test_a_continue_hook_is_kept_open_whichever_call_is_refused(sandbox, gpu, sweep, call):
    gpu.hook(default="CONTINUE")
    instance = gpu.launch()
    instance.register()
    if ":" in call:
        sandbox.aws.intercept(call, faults.aws_error("AccessDenied"))
    else:
        sandbox.proxy().intercept(call, faults.kube_status(403))
    for _ in range(2):
        sandbox.clock.advance(minutes=10)
        sweep()
    assert instance.state == "Pending:Wait"


@pytest.mark.parametrize("reason", ["NodeNotFound", "NodeNotReady"])
def test_a_slow_instance_gets_heartbeats_after_a_third_of_the_timeout_and_is_held_after_15_minutes(
    sandbox, gpu, sweep, gauges, reason
):
    gpu.hook(timeout=900, default="CONTINUE")
    instance = gpu.launch()
    if reason == "NodeNotReady":
        gpu.tag(wait="ready")
        instance.register(status={"conditions": [{"type": "Ready", "status": "False"}]})

    def sweep_after(minutes):
        sandbox.clock.advance(minutes=minutes)
        sandbox.aws.calls.clear()
        assert sweep().reason == reason
        return sandbox.aws.count(HEARTBEAT), gauges()["HeldInstances"]

    assert sweep_after(0) == (0, 0)
    assert sweep_after(4) == (0, 0)
    assert sweep_after(2) == (1, 0)
    assert sweep_after(8) == (1, 0)
    assert sweep_after(2) == (1, 1)
    assert instance.state == "Pending:Wait"


def test_an_old_instance_that_has_just_been_started_is_not_held(sandbox, gpu, sweep, gauges):
    gpu.hook(default="CONTINUE")
    gpu.launch().backdate(minutes=60)
    assert sweep().reason == "NodeNotFound"
    assert (sandbox.aws.count(HEARTBEAT), gauges()["HeldInstances"]) == (0, 0)


def test_an_abandon_hook_still_replaces_an_instance_that_never_joins(sandbox, gpu, sweep):
    gpu.hook(timeout=900, default="ABANDON")
    instance = gpu.launch()
    for _ in range(2):
        sandbox.clock.advance(minutes=7)
        assert sweep().reason == "NodeNotFound"
    sandbox.clock.advance(minutes=2)
    assert (instance.state, sandbox.aws.count(HEARTBEAT)) == ("Terminated", 0)


def test_a_late_warm_pool_event_with_no_token_does_not_release_the_wait_after_it(gpu, launch):
    instance = gpu.launch(into_pool=True)
    entering = instance.event
    assert (launch(entering).reason, instance.state) == ("WarmPool", "Warmed:Stopped")
    instance.leave_pool()

    launch(without_token(entering))
    assert instance.state == "Pending:Wait"


def test_an_event_with_no_token_releases_an_instance_that_is_labelled(gpu, launch):
    instance = gpu.launch()
    instance.register()
    assert (launch(without_token(instance.event)).reason, instance.state) == ("Labeled", "InService")
