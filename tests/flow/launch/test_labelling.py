import threading

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.cluster import NOT_READY, ApiRefusal
from spellings import CA

COMPLETE = "autoscaling:CompleteLifecycleAction"


def test_a_kubelet_cannot_give_itself_a_role(gpu):
    with pytest.raises(ApiRefusal, match=r"403 .* not allowed to set the following labels"):
        gpu.launch().register(labels={"node-role.kubernetes.io/gpu": ""})


@pytest.mark.parametrize("node_first", [True, False])
def test_the_hook_completes_only_after_the_patch_is_accepted(sandbox, gpu, node_first):
    instance = gpu.launch()
    seen = []
    sandbox.aws.intercept(COMPLETE, faults.first(lambda: seen.append(instance.node)))
    if node_first:
        instance.register(gated=True)
    run = sandbox.function("launch").start(instance.event)
    if not node_first:
        sandbox.wait_for_watch()
        assert instance.state == "Pending:Wait"
        instance.register(gated=True)

    assert run.result().only | {"message": ""} == {
        "instance": instance.id,
        "node": instance.dns_name,
        "reason": "Labeled",
        "message": "",
    }
    assert [(node.roles, node.taints) for node in seen] == [({"gpu"}, {"dedicated=gpu:NoSchedule"})]
    assert instance.state == "InService"
    assert sandbox.cluster.audit().count("patch nodes") == 2  # The first is the dry run.
    (completion,) = (call.params for call in sandbox.aws.calls if call.action == COMPLETE)
    assert completion["LifecycleActionToken"] == instance.event["detail"]["LifecycleActionToken"]
    assert "InstanceId" not in completion


def test_a_duplicate_event_writes_nothing(cluster, gpu, launch):
    instance = gpu.launch()
    instance.register()
    launch(instance.event)
    cluster.clear_audit()

    assert launch(instance.event).reason == "UpToDate"
    assert set(cluster.audit()) == {"list nodes"}


def test_concurrent_duplicates_both_succeed_with_one_change(sandbox, gpu):
    instance = gpu.launch()
    runs = [sandbox.function("launch").start(instance.event) for _ in range(2)]
    sandbox.wait_for_watch(2)
    instance.register()

    assert sorted(run.result().reason for run in runs) == ["Labeled", "UpToDate"]
    assert len(sandbox.cluster.events(instance.node_name)) == 1


def test_a_writer_between_our_read_and_our_write_loses_nothing(sandbox, cluster, gpu, launch):
    instance = gpu.launch()
    name = instance.register().name
    theirs = {
        "key": "ToBeDeletedByClusterAutoscaler",
        "effect": "NoSchedule",
        "timeAdded": "2026-01-02T03:04:05Z",
    }

    def rival():
        cluster.taint(name, add=theirs, remove=NOT_READY)
        cluster.label(name, {"theirs": "1"})

    sandbox.proxy().intercept("patch nodes", faults.first(rival), times=1)

    assert launch(instance.event).reason == "Labeled"
    assert instance.node.labels == {"theirs": "1", "node-role.kubernetes.io/gpu": ""}
    assert instance.node.raw["spec"]["taints"] == [
        theirs,
        {"key": "dedicated", "value": "gpu", "effect": "NoSchedule"},
    ]


def test_the_event_on_the_node_says_what_changed_and_which_tag_asked(cluster, gpu, launch):
    instance = gpu.launch()
    instance.register()
    launch(instance.event)
    described = cluster.kubectl("describe", "node", instance.node_name)
    assert "set taint dedicated=gpu:NoSchedule (group tag node-labeler:taints)" in described


def test_failing_to_post_the_event_fails_nothing(sandbox, gpu, launch):
    sandbox.proxy().intercept("create events", faults.kube_status(403))
    instance = gpu.launch()
    instance.register()
    assert (launch(instance.event).reason, instance.state) == ("Labeled", "InService")


def test_the_groups_fixed_tag_beats_the_copy_that_it_propagated(sandbox, launch):
    group = sandbox.group("gpu", template_tags={"node-labeler:labels": "from=template"})
    group.tag(roles="!typo", propagate=True)
    instance = group.launch()
    group.tag(roles="gpu")
    instance.register()
    launch(instance.event)
    assert instance.node.labels == {"node-role.kubernetes.io/gpu": "", "from": "template"}


def test_a_launch_that_waited_does_not_undo_newer_tags(sandbox, gpu, launch):
    instance = gpu.launch()

    def another_run_gets_there_first():
        gpu.tag(roles="new")
        instance.register()
        launch(instance.event)
        overtaken.set()

    # There is a watch for each name, and neither may show the Node before the other run is done.
    proxy, overtaken = sandbox.proxy(), threading.Event()
    proxy.intercept("watch nodes", faults.first(another_run_gets_there_first), times=1)
    proxy.intercept("watch nodes", faults.first(lambda: overtaken.wait(120)))

    assert launch(instance.event, WaitSeconds=60).reason == "UpToDate"
    assert instance.node.roles == {"new"}


def test_an_untagged_instance_continues_once_its_node_is_there_but_stays_gated_while_new(sandbox, launch):
    instance = sandbox.group("plain").launch()
    assert (launch(instance.event).reason, instance.state) == ("NodeNotFound", "Pending:Wait")
    instance.register(gated=True)
    assert (launch(instance.event).reason, instance.state) == ("NoTags", "InService")
    assert instance.node.gated


def test_noexecute_waits_for_consent_on_a_node_that_may_be_serving(sandbox, launch):
    group = sandbox.group("gpu", roles="gpu", taints="t:NoExecute")
    serving, gated = group.launch_many(2)
    serving.register()
    gated.register(gated=True)
    sandbox.clock.advance(minutes=3)

    assert (launch(serving.event).reason, serving.state) == ("NeedsEviction", "InService")
    assert (serving.node.roles, serving.node.taints) == ({"gpu"}, {"t:NoSchedule"})
    assert (launch(gated.event).reason, gated.node.taints) == ("Labeled", {"t:NoExecute"})


def test_a_warm_pool_instance_is_labelled_on_leaving_and_a_late_duplicate_releases_nothing(gpu, launch):
    instance = gpu.launch(into_pool=True)
    entry = instance.event
    assert (launch(entry).reason, instance.state) == ("WarmPool", "Warmed:Stopped")

    instance.leave_pool()
    instance.register(gated=True)
    launch(entry)
    assert (instance.state, instance.node.gated) == ("Pending:Wait", True)

    assert (launch(instance.event).reason, instance.state) == ("Labeled", "InService")


def test_another_hook_still_holds_the_instance(gpu, launch):
    gpu.hook("Launch-LC-Hook", default="CONTINUE")
    instance = gpu.launch()
    instance.register()
    assert sorted(launch(event).reason for event in instance.events) == ["Ignored", "Labeled"]
    assert instance.state == "Pending:Wait"


def test_dry_run_says_what_it_would_do_writes_nothing_and_continues_every_hook(sandbox, gpu, launch):
    ready, absent, mistyped = gpu.launch(), gpu.launch(), sandbox.group("typo", roles="!").launch()
    before = ready.register(gated=True)

    responses = [launch(instance.event, DryRun=True) for instance in (ready, absent, mistyped)]

    assert "Dry run, would: set label node-role.kubernetes.io/gpu=" in responses[0].message
    assert [response.reason for response in responses[1:]] == ["NodeNotFound", "InvalidTags"]
    assert ready.node == before
    assert {ready.state, absent.state, mistyped.state} == {"InService"}


@pytest.mark.parametrize(
    ("tag", "value", "taints", "warning"),
    [
        ("taint/node.cilium.io/agent-not-ready", "true:NoSchedule", set(), "strand the Node"),
        ("taint/usage", "runners", set(), "has no effect"),
        ("taint/gpu", "true:NO_SCHEDULE", {"gpu=true:NoSchedule"}, "write true:NoSchedule"),
        ("taint/k", ":NoSchedule", {"k:NoSchedule"}, None),
        ("taint/k", "NoSchedule", {"k:NoSchedule"}, "write :NoSchedule"),
        ("taints/k", "v:NoSchedule", set(), f"spelled {CA}taint/k"),
        ("label/restrict", "monitoring:NoSchedule", set(), f"rename it {CA}taint/restrict"),
    ],
)
def test_an_odd_autoscaler_tag_never_costs_the_roles(sandbox, launch, tag, value, taints, warning):
    instance = sandbox.group("ci", {CA + tag: value}, roles="ci", autoscaler_tags="all").launch()
    instance.register()
    response = launch(instance.event)

    assert (response.reason, instance.node.labels) == ("Labeled", {"node-role.kubernetes.io/ci": ""})
    assert instance.node.taints == taints
    assert warning in response.message if warning else "Warning" not in response.message


def test_each_outcome_has_one_log_line_and_its_metrics_and_no_token(sandbox, gpu):
    instance = gpu.launch()
    instance.register()
    function = sandbox.process("launch")
    function(instance.event)

    (line,) = function.logs
    expected = {"reason": "Labeled", "instance": instance.id, "group": "gpu", "hook": "continued"}
    assert expected.items() <= line.items()
    declared = [document["_aws"]["CloudWatchMetrics"][0] for document in function.metrics]
    assert [(each["Metrics"][0]["Name"], each["Dimensions"]) for each in declared] == [
        ("Outcomes", [["Cluster", "Reason"]]),
        ("TimeToLabel", [["Cluster"]]),
    ]
    assert "k8s-aws-v1" not in "".join(function.output)
