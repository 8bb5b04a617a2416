"""EC2 announces every instance of the region. One invocation waits for each that may join, and no other."""

import re

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.account import CLUSTER
from node_labeler_cli.sandbox.cluster import NODES

DESCRIBE = "ec2:DescribeInstances"
HOOKS = "autoscaling:DescribeLifecycleHooks"
TAINT = "dedicated=gpu:NoSchedule"
OURS = {"node-labeler:roles": "web"}


def reads_by_id(sandbox):
    return sum(call.params.get("Filter.1.Name") == "instance-id" for call in sandbox.aws.calls)


def hide(element):
    return faults.edit_reply(lambda xml: re.sub(rf"(?s)<{element}>.*?</{element}>", "", xml))


@pytest.fixture
def at_once(sandbox, cluster):
    """Deliver an event, and check that launch read the instance once and did not look for its Node."""

    def deliver(event, function=None):
        sandbox.aws.calls.clear()
        cluster.clear_audit()
        # The short timeout only spares a failing test the whole wait.
        response = (function or sandbox.function("launch"))(event, seconds=20)
        assert (cluster.audit(), reads_by_id(sandbox)) == ([], 1), response.results
        return response.reason

    return deliver


def test_another_clusters_tagged_instance_in_the_same_vpc_is_not_waited_for(sandbox, at_once):
    instance = sandbox.instance({**OURS, "kubernetes.io/cluster/staging": "owned"})
    assert at_once(instance.running_event) == "Ignored"
    assert sandbox.aws.count("eks:*") == 1


def test_another_clusters_node_group_is_not_waited_for_or_described(sandbox, at_once):
    group = sandbox.group("theirs", hooked=False, roles="web")
    group.tag({"eks:cluster-name": "staging", "eks:nodegroup-name": "web"}, propagate=True)
    assert at_once(group.launch().running_event) == "Ignored"
    assert sandbox.aws.count("eks:*") == 1


def test_an_instance_in_another_vpc_is_not_waited_for_although_it_has_no_dns_name(sandbox, at_once):
    instance = sandbox.instance_in_another_vpc(OURS)
    sandbox.aws.intercept(DESCRIBE, hide("privateDnsName"))
    assert at_once(instance.running_event) == "Ignored"


def test_an_instance_in_another_vpc_is_not_waited_for_although_its_group_is_not_listed(sandbox, at_once):
    tags = {**OURS, "aws:autoscaling:groupName": "unlisted"}
    instance = sandbox.instance_in_another_vpc(tags)
    assert at_once(instance.running_event) == "Ignored"


@pytest.mark.parametrize("state", ["stopping", "stopped", "shutting-down", "terminated"])
def test_an_instance_that_no_longer_runs_is_not_waited_for(sandbox, at_once, state):
    instance = sandbox.instance(OURS)
    stop = faults.edit_reply(
        lambda xml: re.sub("<name>(running|pending)</name>", f"<name>{state}</name>", xml)
    )
    sandbox.aws.intercept(DESCRIBE, stop)
    assert at_once(instance.running_event) in {"Ignored", "InstanceGone"}


def test_an_old_event_of_an_instance_that_ec2_does_not_know_is_not_waited_for(sandbox, at_once):
    event = sandbox.instance(OURS).running_event
    event["detail"]["instance-id"] = "i-0123456789abcdef0"
    sandbox.clock.advance(minutes=120)
    assert at_once(event) == "InstanceGone"


def test_an_instance_whose_group_has_our_hook_is_left_to_its_lifecycle_event(sandbox, gpu, at_once):
    instance = gpu.launch()
    assert (at_once(instance.running_event), instance.state) == ("Ignored", "Pending:Wait")


def test_another_tools_hook_does_not_stop_the_wait(sandbox, watching):
    group = sandbox.group("web", hooked=False, roles="web")
    group.hook("theirs")
    instance = group.launch()
    run = watching(instance.running_event)
    instance.register()
    assert (run.result().reason, instance.state) == ("Labeled", "Pending:Wait")


def test_whether_a_group_has_our_hook_is_kept_for_a_minute(sandbox, gpu, at_once):
    warm = sandbox.function("launch")
    reads = []
    for seconds in (0, 20, 41):
        sandbox.clock.advance(seconds=seconds)
        at_once(gpu.launch().running_event, warm)
        reads.append(sandbox.aws.count(HOOKS))
    assert reads == [1, 0, 1]


def test_an_instance_is_waited_for_if_its_groups_hooks_cannot_be_read(sandbox, gpu, watching):
    instance = gpu.launch()
    sandbox.aws.intercept(HOOKS, faults.aws_error("AccessDenied"))
    run = watching(instance.running_event)
    instance.register()
    assert (run.result().reason, instance.node.taints) == ("Labeled", {TAINT})


def test_a_wrong_cluster_tag_is_no_fault_of_an_instance_in_another_vpc(sandbox, at_once):
    sandbox.tag_cluster(labels="team")
    instance = sandbox.instance_in_another_vpc({"Name": "database"})
    warm = sandbox.function("launch")
    assert at_once(instance.running_event, warm) == "Ignored"
    sandbox.clock.advance(minutes=2)
    assert (at_once(instance.running_event, warm), sandbox.aws.count("eks:*")) == ("Ignored", 0)


@pytest.mark.parametrize(
    "tags", [{"roles": "worker"}, {"roles": "if:pool=gpu gpu"}, {"labels": "team"}], ids=str
)
def test_an_unrelated_instance_in_the_same_vpc_is_not_waited_for(sandbox, at_once, tags):
    sandbox.tag_cluster(**tags)
    instance = sandbox.group("database", hooked=False).launch()
    assert at_once(instance.running_event) in {"Ignored", "NoTags"}


@pytest.mark.parametrize(
    "tags",
    [
        OURS,
        {f"kubernetes.io/cluster/{CLUSTER}": "owned"},
        {f"kubernetes.io/cluster/{CLUSTER}": "shared", "kubernetes.io/cluster/staging": "shared"},
    ],
    ids=["a tag of ours", "this cluster", "two clusters"],
)
@pytest.mark.parametrize("on", ["instance", "group"])
def test_an_instance_that_may_join_is_waited_for(sandbox, watching, on, tags):
    sandbox.tag_cluster(labels="team=ml")
    if on == "instance":
        instance = sandbox.instance(tags)
    else:
        instance = sandbox.group("web", tags, hooked=False).launch()
    run = watching(instance.running_event)
    instance.register()
    assert (run.result().reason, instance.node.labels["team"]) == ("Labeled", "ml")


@pytest.mark.parametrize("fact", ["pool", "group"])
def test_off_eks_an_instance_is_waited_for_if_a_cluster_tag_names_its_group(sandbox, watching, fact):
    parameters = sandbox.off_eks()
    sandbox.tag_secret(taints=f"if:{fact}=gpu {TAINT}")
    instance = sandbox.group("gpu", hooked=False).launch()
    run = watching(instance.running_event, sandbox.function("launch", **parameters))
    instance.register()
    assert (run.result().reason, instance.node.taints) == ("Labeled", {TAINT})


def test_off_eks_an_instance_is_waited_for_whichever_cluster_its_tags_name(sandbox, watching):
    instance = sandbox.instance({**OURS, "kubernetes.io/cluster/kubernetes": "owned"})
    run = watching(instance.running_event, sandbox.function("launch", **sandbox.off_eks()))
    instance.register()
    assert run.result().reason == "Labeled"


def test_an_old_instance_with_no_tag_at_all_is_not_read_again(sandbox, at_once):
    instance = sandbox.instance()
    instance.age(minutes=5)
    assert at_once(instance.running_event) in {"Ignored", "NoTags"}


def test_a_dry_run_that_waits_for_ready_lists_its_changes_once(sandbox, cluster, gpu, watching):
    gpu.tag(wait="ready")
    instance = gpu.launch()
    run = watching(instance.event, sandbox.function("launch", DryRun="true"))
    name = instance.register(status={"conditions": [{"type": "Ready", "status": "False"}]}).name
    for number in range(5):
        cluster.label(name, {"update": str(number)})
    ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    cluster.request("PATCH", f"{NODES}/{name}/status", ready, as_node=name)

    assert run.result().message.count(TAINT) == 1
