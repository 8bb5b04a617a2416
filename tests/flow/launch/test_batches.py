import random
import re
import threading

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.functions import sqs_batch


@pytest.mark.usefixtures("tags_stay_fresh")
def test_a_batch_shares_its_reads_and_one_watch_and_no_instance_waits_for_the_slowest(sandbox, cluster, gpu):
    *quick, slow = instances = gpu.launch_many(4) + sandbox.group("web", roles="web").launch_many(4)
    run = sandbox.function("launch").start(sqs_batch(each.event for each in instances))
    sandbox.wait_for_watch()
    for instance in quick:
        instance.register()
    wait_for(lambda: all(each.state == "InService" for each in quick), "the quick instances")
    assert not run.done()
    slow.register()

    assert run.result().reasons == {each.id: "Labeled" for each in instances}
    assert sandbox.aws.count("*:Describe*") == 3
    assert [each for each in cluster.audit() if each.startswith(("list", "watch", "get"))] == [
        "list nodes",
        "watch nodes",
    ]


def test_an_instance_that_ec2_is_slow_to_show_holds_up_no_other(sandbox, gpu):
    shown, hidden = gpu.launch_many(2)
    hide = faults.edit_reply(
        lambda xml: re.sub(f"<privateDnsName>{hidden.dns_name}</privateDnsName>", "", xml)
    )
    sandbox.aws.intercept("ec2:DescribeInstances", hide)
    hidden.register()
    run = sandbox.function("launch").start(sqs_batch([shown.event, hidden.event]))
    sandbox.wait_for_watch()
    shown.register()
    wait_for(lambda: shown.state == "InService", "the instance that EC2 shows")
    assert hidden.state == "Pending:Wait"
    sandbox.aws.heal()
    assert set(run.result().reasons.values()) == {"Labeled"}


def test_only_an_unreadable_message_is_delivered_again(sandbox, gpu, launch):
    good, absent, typo = gpu.launch(), gpu.launch(), sandbox.group("typo", roles="!").launch()
    hookless = sandbox.instance({"node-labeler:roles": "spot"})
    good.register()
    hookless.register()
    foreign = good.event | {"source": "aws.s3"}
    batch = sqs_batch(
        ["{oops", good.event, {}, absent.event, typo.event, foreign, good.event, hookless.running_event]
    )

    response = launch(batch)

    assert response.raw["batchItemFailures"] == [{"itemIdentifier": "0"}, {"itemIdentifier": "2"}]
    assert sorted(result["reason"] for result in response.results) == [
        "Ignored",
        *["InvalidEvent"] * 2,
        "InvalidTags",
        *["Labeled"] * 3,
        "NodeNotFound",
    ]
    assert (good.state, hookless.node.roles) == ("InService", {"spot"})


def test_a_batch_is_not_delivered_again_when_the_cluster_refuses_it(sandbox, gpu, launch):
    sandbox.proxy().intercept("*", faults.kube_status(403))
    response = launch(sqs_batch(each.event for each in gpu.launch_many(2)))
    assert (set(response.reasons.values()), response.raw["batchItemFailures"]) == ({"Forbidden"}, [])


@pytest.mark.usefixtures("tags_stay_fresh")
def test_200_launches_with_one_aws_call_in_five_throttled_are_all_labelled(sandbox, gpu):
    instances, dice = gpu.launch_many(200), random.Random(0)
    sandbox.aws.intercept("*", lambda call, go: faults.throttle(call, go) if dice.random() < 0.2 else go())
    # Some come alone, as EventBridge sends them. More would share one process here, and starve each other.
    events = [each.event for each in instances[:20]]
    events += [sqs_batch(each.event for each in batch) for batch in (instances[20:100], instances[100:])]
    function = sandbox.function("launch")
    runs = [function.start(event) for event in events]
    sandbox.wait_for_watch(len(events))
    describes = sandbox.aws.count("*:Describe*")
    for instance in instances:
        instance.register()

    assert [reason for run in runs for reason in run.result().reasons.values()] == ["Labeled"] * 200
    assert {each.state for each in instances} == {"InService"}
    assert sandbox.aws.count("*:Describe*") == describes


def test_a_group_whose_patches_hang_holds_up_no_other_group_in_the_batch(sandbox, gpu):
    stuck, healthy = gpu.launch_many(8), sandbox.group("web", roles="web").launch()
    proxy, mended = sandbox.proxy(), threading.Event()
    hold_back = faults.first(mended.wait)
    proxy.intercept(
        "patch nodes", lambda c, go: go() if healthy.dns_name in c.request.target else hold_back(c, go)
    )
    for instance in [*stuck, healthy]:
        instance.register()
    run = sandbox.function("launch").start(sqs_batch(each.event for each in [*stuck, healthy]))
    try:
        wait_for(lambda: healthy.state == "InService", "the other group's instance")
        assert proxy.count("patch nodes") <= 9
    finally:
        mended.set()
    assert set(run.result().reasons.values()) == {"Labeled"}
