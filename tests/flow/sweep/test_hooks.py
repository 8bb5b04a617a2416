import json

import pytest

from node_labeler_cli.sandbox import faults

HEARTBEAT = "autoscaling:RecordLifecycleActionHeartbeat"


def test_with_every_event_lost_one_sweep_brings_every_registered_instance_into_service(sandbox, gpu, sweep):
    *registered, absent = gpu.launch_many(12) + sandbox.group("web", roles="web").launch_many(9)
    for instance in registered:
        instance.register(gated=True)

    assert sweep().reasons == {absent.id: "NodeNotFound"} | {each.id: "Labeled" for each in registered}
    assert {(each.state, len(each.node.roles), each.node.gated) for each in registered} == {
        ("InService", 1, False)
    }
    assert absent.state == "Pending:Wait"


def test_a_held_instance_outlives_its_timeout_and_enters_service_once_its_tag_is_fixed(sandbox, sweep):
    group = sandbox.group("gpu", taints="dedicated=gpu")
    group.hook(timeout=120)
    instance = group.launch()
    instance.register()
    for _ in range(5):
        sandbox.clock.advance(minutes=1)
        assert (sweep().reason, instance.state) == ("InvalidTags", "Pending:Wait")

    group.tag(taints="dedicated=gpu:NoSchedule")
    assert (sweep().reason, instance.state) == ("Labeled", "InService")


def test_an_instance_that_never_joins_is_terminated_by_an_abandon_hook(sandbox, gpu, sweep):
    gpu.hook(timeout=150, default="ABANDON")
    instance = gpu.launch()
    for _ in range(3):
        assert sweep().reason == "NodeNotFound"
        sandbox.clock.advance(minutes=1)
    assert (instance.state, sandbox.aws.count(HEARTBEAT)) == ("Terminated", 0)


def test_an_instance_that_never_joins_is_kept_on_a_continue_hook(sandbox, gpu, sweep):
    gpu.hook(timeout=150)
    instance = gpu.launch()
    for _ in range(3):
        assert sweep().reason == "NodeNotFound"
        sandbox.clock.advance(minutes=1)
    assert (instance.state, sandbox.aws.count(HEARTBEAT)) == ("Pending:Wait", 2)


@pytest.mark.parametrize("default", ["CONTINUE", "ABANDON"])
def test_a_wrong_tag_brings_a_heartbeat_at_once_on_either_kind_of_hook(sandbox, sweep, default):
    group = sandbox.group("gpu", roles="!")
    group.hook(default=default)
    group.launch()
    assert (sweep().reason, sandbox.aws.count(HEARTBEAT)) == ("InvalidTags", 1)


def test_heartbeats_go_out_and_pool_entries_continue_while_the_cluster_is_down(
    sandbox, gpu, sweep, quick_retries
):
    waiting, entering = gpu.launch(), gpu.launch(into_pool=True)
    sandbox.proxy().intercept("*", faults.cut)
    for _ in range(2):
        sandbox.clock.advance(minutes=10)
        assert sweep().reasons[waiting.id] == "ClusterUnreachable"
    assert (waiting.state, entering.state) == ("Pending:Wait", "Warmed:Stopped")


@pytest.mark.parametrize("broken", ["ec2:*", "eks:*"])
def test_heartbeats_go_out_while_aws_reads_fail(sandbox, gpu, sweep, broken):
    instance = gpu.launch()
    for action in (broken, "autoscaling:DescribeLifecycleHooks"):
        sandbox.aws.intercept(action, faults.aws_error("AccessDenied"))
    assert (sweep().reasons[instance.id], sandbox.aws.count(HEARTBEAT)) == ("AwsError", 1)


def test_heartbeats_go_out_while_a_setting_is_wrong(sandbox, gpu, sweep):
    instance = gpu.launch()
    assert (sweep(NodeIdentity="ip").reasons[instance.id], sandbox.aws.count(HEARTBEAT)) == (
        "Misconfigured",
        1,
    )


def test_a_group_with_only_another_hook_is_left_waiting(sandbox, sweep):
    group = sandbox.group("gpu", hooked=False, roles="gpu")
    group.hook("theirs")
    instance = group.launch()
    instance.register()
    assert (sweep().reason, instance.state) == ("Labeled", "Pending:Wait")
    assert sandbox.aws.count("*LifecycleAction*") == 0


def test_instances_that_predate_their_hook_are_labelled(sandbox, sweep):
    group = sandbox.group("gpu", hooked=False, roles="gpu")
    instances = group.launch_many(3)
    group.hook()
    for instance in instances:
        instance.register()
    assert sweep().reasons == {each.id: "Labeled" for each in instances}


def test_a_hook_that_launch_completed_meanwhile_is_no_error(sandbox, gpu, launch, sweep):
    instance = gpu.launch()
    instance.register()
    sandbox.aws.intercept("autoscaling:DescribeLifecycleHooks", faults.first(lambda: launch(instance.event)))
    assert (sweep().results, instance.state) == ([], "InService")


def test_a_pool_member_stays_gated_until_it_leaves_the_pool(gpu, sweep):
    instance = gpu.launch(into_pool=True)
    before = instance.register(gated=True)
    assert (sweep().reason, sweep().results, instance.node) == ("WarmPool", [], before)
    instance.leave_pool()
    assert (sweep().reason, instance.state, instance.node.gated) == ("Labeled", "InService", False)


def test_an_unreadable_pool_lifts_no_gate(sandbox, gpu, sweep):
    instance = gpu.launch(into_pool=True)
    before = instance.register(gated=True)
    sandbox.aws.intercept("autoscaling:DescribeWarmPool", faults.aws_error("AccessDenied"))
    assert (sweep().reasons[instance.id], instance.node) == ("AwsError", before)


def test_one_refused_patch_stops_no_other_instance(sandbox, gpu, sweep):
    instances = gpu.launch_many(4)
    for instance in instances:
        instance.register()
    sandbox.proxy().intercept("patch nodes", faults.kube_status(403), times=1)
    assert sorted(sweep().reasons.values()) == ["Forbidden", "Labeled", "Labeled", "Labeled"]
    assert sorted(each.state for each in instances) == ["InService"] * 3 + ["Pending:Wait"]


def test_a_dry_run_continues_every_hook_and_writes_no_node(gpu, sweep):
    registered, absent = gpu.launch_many(2)
    before = registered.register()
    sweep(DryRun=True)
    assert (registered.state, absent.state, registered.node) == ("InService", "InService", before)


def test_a_pool_entry_answered_meanwhile_does_not_release_the_wait_after_it(sandbox, gpu, launch, sweep):
    instance = gpu.launch(into_pool=True)
    moves_on = faults.first(lambda: (launch(instance.event), instance.leave_pool()))
    sandbox.aws.intercept("ec2:DescribeInstances", moves_on, times=1)
    sweep()
    assert instance.state == "Pending:Wait"


def test_a_waiting_instance_whose_patch_is_stuck_holds_up_no_drift_repair(sandbox, gpu, serving):
    stuck = gpu.launch()
    stuck.register()
    gpu.tag(roles="gpu other")
    busy = faults.kube_status(429, retry_after=60)
    sandbox.proxy().intercept(
        "patch nodes", lambda c, go: busy(c, go) if stuck.dns_name in c.request.target else go()
    )
    assert sandbox.function("sweep")(seconds=9).reasons == {
        stuck.id: "ClusterUnreachable",
        serving.id: "Labeled",
    }


def test_heartbeats_go_out_even_if_listing_nodes_hits_a_bug(sandbox, gpu, sweep, monkeypatch):
    gpu.launch()
    monkeypatch.setattr("node_labeler.kube.nodes.Nodes.all", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        sweep()
    assert sandbox.aws.count(HEARTBEAT) == 1


@pytest.mark.parametrize("hung", ["list nodes", "patch nodes", "ec2:DescribeInstances"])
def test_a_hung_server_leaves_time_for_the_heartbeats_and_the_report(sandbox, gpu, hung):
    instances = gpu.launch_many(12)
    for instance in instances:
        instance.register()
    (sandbox.aws if ":" in hung else sandbox.proxy()).intercept(hung, faults.hang)
    reasons = sandbox.function("sweep").start(seconds=9).result(timeout=100).reasons
    assert {reasons[each.id] for each in instances} == {"AwsError" if ":" in hung else "ClusterUnreachable"}
    # None is sent once the deadline has passed.
    assert sandbox.aws.count(HEARTBEAT) == len(instances)


@pytest.mark.parametrize(("edit", "reason"), [("", "NeedsApproval"), ("oops!", "InvalidTags")])
def test_a_node_whose_instance_waits_only_on_another_tools_hook_is_serving(gpu, sweep, capsys, edit, reason):
    gpu.hook("theirs")
    instances = gpu.launch_many(2)
    for each in instances:
        each.register()
    sweep()
    gpu.tag(roles=edit, taints=edit)
    assert set(sweep().reasons.values()) == {reason}
    assert [(each.state, each.node.roles) for each in instances] == [("Pending:Wait", {"gpu"})] * 2
    metrics = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert (metrics["BlockedNodes"], metrics["HeldInstances"]) == ([2], [0])
