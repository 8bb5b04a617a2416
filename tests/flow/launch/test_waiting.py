import re

import pytest

from node_labeler_cli.sandbox import faults

DESCRIBE = "ec2:DescribeInstances"


@pytest.mark.parametrize(
    "fault", [faults.cut, faults.cut_reply, faults.watch_expired, faults.kube_status(410)]
)
def test_a_node_that_registers_while_the_watch_is_broken_is_found(sandbox, gpu, launch, fault):
    instance = gpu.launch()
    proxy = sandbox.proxy()
    proxy.intercept("watch nodes", faults.first(instance.register), times=1)
    proxy.intercept("watch nodes", fault, times=1)
    assert launch(instance.event, WaitSeconds=60).reason == "Labeled"


@pytest.mark.usefixtures("tags_stay_fresh")
def test_waiting_is_one_watch_with_no_polling(sandbox, cluster, gpu):
    instance = gpu.launch()
    run = sandbox.function("launch").start(instance.event)
    sandbox.wait_for_watch()
    before = sandbox.aws.count("*:Describe*"), len(cluster.audit())
    for other in range(5):
        cluster.register(f"other-{other}")
    instance.register()
    run.result()
    assert sandbox.aws.count("*:Describe*") == before[0] == 3
    assert cluster.audit()[before[1] :] == ["patch nodes", "create events"]


def test_a_node_deleted_under_the_patch_is_waited_for_again(sandbox, cluster, gpu):
    instance = gpu.launch()
    instance.register()
    sandbox.proxy().intercept(
        "patch nodes", faults.first(lambda: cluster.delete(instance.node_name)), times=1
    )
    run = sandbox.function("launch").start(instance.event)
    sandbox.wait_for_watch()
    instance.register()
    assert run.result().reason == "Labeled"


def test_it_reports_before_the_lambdas_deadline_and_leaves_the_hook_alone(sandbox, gpu):
    instance = gpu.launch()
    response = (
        sandbox.function("launch", WaitSeconds=840).start(instance.event, seconds=4).result(timeout=120)
    )
    assert (response.reason, instance.state) == ("NodeNotFound", "Pending:Wait")
    assert instance.dns_name in response.message
    assert sandbox.aws.count("autoscaling:*Lifecycle*") == 0


def test_an_instance_terminated_before_or_during_the_wait_is_gone(sandbox, gpu, launch):
    before, during = gpu.launch_many(2)
    before.terminate()
    sandbox.proxy().intercept("list nodes", faults.first(during.terminate), times=1)
    assert [launch(each.event).reason for each in (before, during)] == ["InstanceGone"] * 2
    assert sandbox.aws.count("autoscaling:*Lifecycle*") == 0


def test_ec2s_early_answers_lift_no_gate(sandbox, launch):
    instance = sandbox.group(
        "gpu", labels="team=ml", template_tags={"node-labeler:taints": "t:NoSchedule"}
    ).launch()
    instance.register(gated=True)
    gated = []
    sandbox.aws.intercept(DESCRIBE, faults.first(lambda: gated.append(instance.node.gated)))
    for missing in ("reservationSet", "privateDnsName|tagSet", "tagSet"):
        hide = faults.edit_reply(lambda xml, tags=missing: re.sub(rf"(?s)<({tags})>.*?</\1>", "", xml))
        sandbox.aws.intercept(
            DESCRIBE, lambda call, forward, hide=hide: hide(call, lambda: sandbox.aws.ask_moto(call)), times=1
        )

    assert launch(instance.event, WaitSeconds=60).reason == "Labeled"
    assert gated == [True] * 4
    assert instance.node.taints == {"t:NoSchedule"}


def test_throttling_of_every_call_is_ridden_out(sandbox, gpu, launch, quick_retries):
    instance = gpu.launch()
    instance.register()
    for action in ("eks:*", "ec2:*", "autoscaling:Describe*", "autoscaling:Complete*"):
        sandbox.aws.intercept(action, faults.throttle, times=3)
    assert (launch(instance.event).reason, instance.state) == ("Labeled", "InService")


def test_the_wait_outlasts_a_restart_of_the_api_server(sandbox, gpu):
    instance = gpu.launch()
    run = sandbox.function("launch").start(instance.event)
    sandbox.wait_for_watch()
    with sandbox.plane.outage():
        pass
    instance.register()
    assert run.result().reason == "Labeled"


@pytest.mark.parametrize("call", ["list nodes", "watch nodes", "patch nodes"])
def test_a_server_that_comes_back_and_has_yet_to_load_rbac_is_asked_again(sandbox, gpu, launch, call):
    instance, proxy = gpu.launch(), sandbox.proxy()
    proxy.intercept(call, faults.cut, times=1)
    proxy.intercept(call, faults.kube_status(403), times=2)
    proxy.intercept("watch nodes", faults.first(instance.register), times=1)
    # This identity rule uses one list and one watch, so the faults all meet the same request.
    assert launch(instance.event, WaitSeconds=60, NodeIdentity="address").reason == "Labeled"


def test_an_instance_that_ec2_does_not_show_is_gone_only_if_its_event_is_old(sandbox, gpu, launch):
    event = gpu.launch().event
    event["detail"]["EC2InstanceId"] = "i-0123456789abcdef0"
    assert launch(event).reason == "AwsError"
    sandbox.clock.advance(minutes=5)
    assert launch(event).reason == "InstanceGone"
