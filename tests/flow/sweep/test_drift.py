import re
import time
from types import SimpleNamespace

import pytest

from node_labeler_cli.sandbox import faults

TAINT = "dedicated=gpu:NoSchedule"


def test_a_quiet_sweep_writes_nothing_and_its_reads_do_not_grow_with_the_fleet(sandbox, cluster, gpu, sweep):
    for instance in gpu.launch_many(15) + sandbox.group("plain").launch_many(15):
        instance.register()
    cluster.register(
        "fargate-ip-10-0-200-1.ec2.internal", provider_id="aws:///us-east-1a/x/fargate-ip-10-0-200-1"
    )
    cluster.register("mi-0123", provider_id="eks-hybrid:///us-east-1/sandbox/mi-0123", address="192.0.2.1")
    sweep()
    cluster.clear_audit()
    sandbox.aws.calls.clear()

    assert sweep().results == []
    assert cluster.audit() == ["list nodes"]
    # A cold function asks EKS once for the cluster's endpoint, and once for its tags.
    assert sorted(call.action for call in sandbox.aws.calls) == [
        "autoscaling:DescribeAutoScalingGroups",
        "ec2:DescribeInstances",
        "eks:DescribeCluster",
        "eks:DescribeCluster",
    ]


def test_every_page_of_every_list_is_read(sandbox, sweep, monkeypatch):
    monkeypatch.setattr("node_labeler.kube.nodes.PAGE", 2)
    monkeypatch.setattr("node_labeler.aws.fleet.GROUP_NAMES", 2)
    monkeypatch.setattr("node_labeler.flow.read.FILTER_VALUES", 2)
    instances = [sandbox.group(f"g{n}", hooked=False, roles=f"r{n}").launch() for n in range(5)]
    for instance in instances:
        instance.register()
    sweep()
    assert [each.node.roles for each in instances] == [{f"r{n}"} for n in range(5)]


def test_a_tag_change_removes_only_what_was_ours(cluster, gpu, serving, sweep, dated):
    cluster.label(serving.node_name, {"node-role.kubernetes.io/theirs": ""})
    cluster.taint(serving.node_name, add="dedicated=theirs:PreferNoSchedule")
    gpu.tag(roles="infer", approve=dated("gpu infer theirs dedicated"))
    gpu.untag("node-labeler:taints")

    assert sweep().reason == "Labeled"
    assert (serving.node.roles, serving.node.taints) == (
        {"infer", "theirs"},
        {"dedicated=theirs:PreferNoSchedule"},
    )

    gpu.untag("node-labeler:roles")
    assert sweep().reason == "Labeled"
    assert (serving.node.roles, serving.node.markers) == ({"theirs"}, {})


def test_a_taint_erased_by_a_stale_update_is_restored(cluster, serving, sweep):
    cluster.taint(serving.node_name, remove=TAINT)
    assert (sweep().reason, serving.node.taints) == ("Labeled", {TAINT})


def test_a_role_that_another_controller_removes_is_put_back_with_a_warning(cluster, serving, sweep):
    role = "node-role.kubernetes.io/gpu"
    assert cluster.warnings(serving.node_name) == []
    cluster.label(serving.node_name, {role: None})

    response = sweep()

    assert (response.reason, serving.node.roles) == ("Labeled", {"gpu"})
    assert f"Warning: Put back the label {role}" in response.message
    (event,) = cluster.warnings(serving.node_name)
    assert f"Put back the label {role}" in event["message"]


def test_a_node_that_registers_again_bare_gets_its_labels_back(cluster, serving, sweep):
    cluster.delete(serving.node_name)
    serving.register()
    assert (sweep().reason, serving.node.roles, serving.node.taints) == ("Labeled", {"gpu"}, {TAINT})


def test_an_old_node_still_gated_with_its_hook_long_finished_is_released(sandbox, gpu, sweep):
    instance = gpu.launch()
    instance.register(gated=True)
    sandbox.clock.advance(minutes=20)
    assert instance.state == "InService"
    assert (sweep().reason, instance.node.taints) == ("Labeled", {TAINT})


def test_a_gated_node_with_no_tags_is_released_at_two_minutes(sandbox, sweep):
    instance = sandbox.instance()
    instance.register(gated=True)
    assert (sweep().results, instance.node.gated) == ([], True)
    sandbox.clock.advance(minutes=2)
    assert (sweep().reason, instance.node.gated) == ("NoTags", False)


def test_a_new_noexecute_evicts_nothing_and_is_reported_until_someone_consents(
    sandbox, gpu, serving, sweep, dated
):
    sandbox.clock.advance(minutes=3)
    gpu.tag(roles="drain", taints="drain:NoExecute", approve=dated("gpu dedicated"))
    assert [sweep().reason, sweep().reason] == ["NeedsEviction"] * 2
    assert (serving.node.roles, serving.node.taints) == ({"drain"}, {"drain:NoSchedule"})


def test_a_wrong_tag_leaves_a_serving_node_as_it_is(gpu, serving, sweep, dated):
    before = serving.node
    gpu.tag(roles="other", taints="dedicated", approve=dated("gpu dedicated"))
    assert (sweep().reason, serving.node) == ("InvalidTags", before)


def without(element):
    return faults.edit_reply(lambda xml: re.sub(rf"(?s)<{element}>.*</{element}>", "", xml))


@pytest.mark.parametrize(
    ("action", "fault"),
    [
        ("ec2:DescribeInstances", faults.aws_error("InternalError", status=500)),
        ("ec2:DescribeInstances", without("reservationSet")),
        ("ec2:DescribeInstances", without("tagSet")),
        ("autoscaling:DescribeAutoScalingGroups", faults.throttle),
        ("autoscaling:DescribeAutoScalingGroups", without("AutoScalingGroups")),
    ],
)
def test_missing_data_removes_nothing(sandbox, serving, sweep, quick_retries, action, fault, dated):
    sandbox.tag_cluster(approve=dated("gpu dedicated own"))
    serving.tag(labels="own=1")
    sweep()
    before = serving.node
    assert before.labels["own"] == "1"
    sandbox.aws.intercept(action, fault)
    sweep()
    assert serving.node == before


def test_a_failed_second_page_is_an_error_and_not_the_end_of_the_list(sandbox, serving, sweep, dated):
    sandbox.tag_cluster(approve=dated("gpu dedicated"))
    before = serving.node
    empty_page = faults.edit_reply(
        lambda xml: re.sub(r"(?s)<AutoScalingGroups>.*</AutoScalingGroups>", "<NextToken>2</NextToken>", xml)
    )
    action = "autoscaling:DescribeAutoScalingGroups"
    denied = faults.aws_error("AccessDenied")
    sandbox.aws.intercept(
        action, lambda call, go: (denied if "NextToken" in call.params else empty_page)(call, go)
    )
    assert (sweep().reason, serving.node) == ("AwsError", before)


def test_a_detached_instance_loses_what_its_group_gave_once_that_is_approved(sandbox, serving, sweep, dated):
    before = serving.node
    serving.detach()
    assert (sweep().reason, serving.node) == ("NeedsApproval", before)

    sandbox.tag_cluster(approve=dated("gpu dedicated"))
    sweep()
    assert (serving.node.labels, serving.node.taints) == ({}, set())


def test_the_node_of_a_terminated_instance_is_left_alone(gpu, serving, sweep, dated):
    before = serving.node
    serving.terminate()
    gpu.tag(roles="other", approve=dated("gpu"))
    assert (sweep().results, serving.node) == ([], before)


def test_a_slow_sweep_does_not_undo_a_newer_one(sandbox, gpu, serving, sweep, dated):
    gpu.tag(roles="older", approve=dated("gpu older newer"))
    sandbox.proxy().intercept("patch nodes", faults.first(lambda: (gpu.tag(roles="newer"), sweep())), times=1)
    sweep()
    assert serving.node.roles == {"newer"}


def test_a_conflict_with_the_kubelet_costs_no_more_aws_calls(sandbox, cluster, gpu, serving, sweep):
    gpu.tag(roles="gpu other")
    heartbeat = faults.first(lambda: cluster.label(serving.node_name, {"beat": "1"}, as_node=True))
    sandbox.proxy().intercept("patch nodes", heartbeat, times=1)
    sandbox.aws.calls.clear()
    assert (sweep().reason, sandbox.aws.count()) == ("Labeled", 4)


def test_a_late_event_gives_a_detached_instance_nothing_from_its_old_group(
    sandbox, gpu, serving, launch, dated
):
    before = serving.node
    serving.detach()
    gpu.tag(roles="admin", taints="", approve=dated("gpu dedicated"))
    sandbox.clock.advance(minutes=11)
    launch(serving.event, WaitSeconds=840)
    assert serving.node == before


def test_a_warning_is_told_once_a_sweep_even_when_nothing_changes(sandbox, sweep):
    for _ in range(3):
        sandbox.instance({"node-labeler:roles": "admin"}).register()
    response = sweep(TrustInstanceTags=False)
    assert response.reason == "NoTags"
    assert "ignored, as TrustInstanceTags is false" in response.message


def test_an_instance_that_never_gets_a_dns_name_is_matched_by_its_id_in_the_end(sandbox, gpu, sweep):
    instance = gpu.launch()
    instance.register(instance.id)
    nameless = faults.edit_reply(lambda xml: re.sub("<privateDnsName>[^<]*</privateDnsName>", "", xml))
    sandbox.aws.intercept("ec2:DescribeInstances", nameless)
    assert sweep().reason == "AwsError"
    sandbox.clock.advance(minutes=11)
    assert sweep().reason == "Labeled"


def test_a_change_too_big_for_one_sweep_converges_and_waiting_hooks_come_first(
    sandbox, cluster, gpu, monkeypatch
):
    old = sandbox.group("old", hooked=False, roles="gpu").launch_many(40)
    for instance in old:
        instance.register()
    # Time is counted in patches, so that the test does not depend on the machine's speed.
    proxy = sandbox.proxy()
    monkeypatch.setattr(
        "node_labeler.timing.time",
        SimpleNamespace(monotonic=lambda: 2 * proxy.count("patch nodes"), sleep=time.sleep),
    )
    monkeypatch.setattr("node_labeler.flow.threads.THREADS", 1)
    function, left = sandbox.function("sweep"), []
    for _ in range(2):
        waiting = gpu.launch()
        waiting.register()
        function()
        assert waiting.state == "InService"
        left.append(sum(not node.roles for node in cluster.nodes()))
    assert left[0] > left[1] == 0
