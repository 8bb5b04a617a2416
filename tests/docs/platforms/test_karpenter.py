import pytest

from node_labeler_cli.sandbox.account import CLUSTER
from node_labeler_cli.sandbox.cluster import GATE_TAINT
from platform_pages import Page
from stack_template import Stack

PAGE = Page("karpenter")
TAGS = {"karpenter.sh/nodepool": "gpu", f"kubernetes.io/cluster/{CLUSTER}": "owned"}
UNREGISTERED = "karpenter.sh/unregistered:NoExecute"
(NODE_POOL,) = PAGE.documents
STACK = PAGE.parameters


@pytest.fixture(autouse=True)
def tagged(sandbox):
    sandbox.tag_cluster(PAGE.source_tags)


@pytest.fixture
def instance(sandbox):
    return sandbox.instance(TAGS)


def join(instance):
    template = NODE_POOL["spec"]["template"]
    listed = template["spec"]["taints"] + template["spec"]["startupTaints"]
    taints = [f"{taint['key']}={taint.get('value', '')}:{taint['effect']}" for taint in listed]
    assert instance.register(labels=template["metadata"]["labels"], taints=[*taints, UNREGISTERED]).gated


def test_the_pages_stack_subscribes_to_state_changes():
    assert "InstanceRule" in Stack(**STACK).resources


def test_a_running_event_sets_the_role_lifts_the_gate_and_keeps_what_karpenter_set(sandbox, instance):
    run = sandbox.function("launch", **STACK).start(instance.running_event)
    sandbox.wait_for_watch()
    join(instance)

    assert run.result().reason == "Labeled"
    assert instance.node.labels == {"pool": "gpu", "node-role.kubernetes.io/gpu": ""}
    assert instance.node.taints == {"dedicated=gpu:NoSchedule", UNREGISTERED}
    assert not [call for call in sandbox.aws.calls if "LifecycleAction" in call.action]


def test_the_sweep_covers_a_lost_event(instance, sweep):
    join(instance)
    assert sweep(**STACK).reasons == {instance.id: "Labeled"}
    assert (instance.node.roles, instance.node.gated) == ({"gpu"}, False)


def test_the_sweep_lifts_a_gate_that_karpenter_put_back(cluster, instance, launch, sweep):
    join(instance)
    launch(instance.running_event, **STACK)
    cluster.taint(instance.node_name, add=GATE_TAINT, remove=UNREGISTERED)

    assert sweep(**STACK).reasons == {instance.id: "Labeled"}
    assert instance.node.taints == {"dedicated=gpu:NoSchedule"}


def test_another_clusters_instance_costs_no_kubernetes_request(sandbox, cluster, launch):
    instance = sandbox.instance({"karpenter.sh/nodepool": "gpu", "kubernetes.io/cluster/other": "owned"})
    assert launch(instance.running_event, WaitSeconds=30, **STACK).reason == "Ignored"
    assert cluster.audit() == []


def test_an_instance_in_another_vpc_is_ignored(sandbox, cluster, launch):
    _, subnet_id = sandbox.aws.network()
    instance = sandbox.instance(TAGS, subnet_id=subnet_id)
    assert launch(instance.running_event, WaitSeconds=30, **STACK).reason == "Ignored"
    assert cluster.audit() == []


def test_a_warm_pool_member_stays_gated_on_its_running_event(sandbox, launch):
    instance = sandbox.group("gpu", roles="gpu", hooked=False).launch(into_pool=True)
    before = instance.register(gated=True)

    assert launch(instance.running_event).reason == "WarmPool"
    assert (instance.node, instance.state) == (before, "Warmed:Stopped")
