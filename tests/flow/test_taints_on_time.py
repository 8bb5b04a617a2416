"""With no hook, no gate and no setting, a new Node has its taints before it takes pods."""

from concurrent.futures import wait

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.cluster import NODES, NOT_READY, PODS
from node_labeler_cli.sandbox.errors import wait_for
from stack_template import Stack

TAINT = "dedicated=gpu:NoSchedule"
STANDARD_AMI = "AL2023_x86_64_STANDARD"
SECONDS_TO_READY = 5


def readiness(status):
    return {"conditions": [{"type": "Ready", "status": status}]}


def test_no_wrong_pod_lands_on_a_pool_that_a_cluster_tag_taints(sandbox, cluster, sweep):
    sandbox.tag_cluster(taints=f"if:pool=gpu {TAINT}")
    instances = sandbox.node_group("gpu", hooked=False, ami_type=STANDARD_AMI).launch_many(6)

    def landed(kind):
        return [pod for pod, node in cluster.placements().items() if node and pod.startswith(kind)]

    def all_pods_were_tried():
        return all("conditions" in pod["status"] for pod in cluster.request("GET", PODS)["items"])

    def all_nodes_are_open():
        return not any(NOT_READY in node.all_taints for node in cluster.nodes())

    with sandbox.plane.scheduling():
        for number in range(6):
            cluster.create_pod(f"wrong-{number}")
            cluster.create_pod(f"right-{number}", tolerations=[{"key": "dedicated", "operator": "Exists"}])
        cluster.register("canary", taints=["canary:NoSchedule"])
        wait_for(all_nodes_are_open, "the controller manager")
        wait_for(all_pods_were_tried, "the scheduler")

        runs = []
        if "InstanceRule" in Stack().resources:
            function = sandbox.function("launch")
            runs = [function.start(instance.running_event) for instance in instances]
            sandbox.wait_for_watch(len(runs))
        for instance in instances:
            instance.register(status=readiness("False"))
        wait(runs, timeout=SECONDS_TO_READY)
        for instance in instances:
            name = instance.node_name
            cluster.request("PATCH", f"{NODES}/{name}/status", {"status": readiness("True")}, as_node=name)
        wait_for(all_nodes_are_open, "the Nodes to be ready")
        wait_for(lambda: len(landed("right")) == 6, "the pods that tolerate the taint")
        sweep()

        assert landed("wrong") == []
    assert [instance.node.taints for instance in instances] == [{TAINT}] * 6


@pytest.mark.parametrize("source", ["cluster", "node group"])
def test_a_tag_on_the_cluster_or_a_node_group_is_applied(sandbox, launch, source):
    pool = sandbox.node_group("gpu")
    tag = sandbox.tag_cluster if source == "cluster" else pool.tag
    tag(roles="gpu", taints=TAINT)
    instance = pool.launch()
    instance.age(minutes=3)
    instance.register(gated=True)

    assert (launch(instance.event).reason, instance.state) == ("Labeled", "InService")
    assert (instance.node.roles, instance.node.taints) == ({"gpu"}, {TAINT})


@pytest.mark.parametrize("tags", [{}, {"roles": "gpu"}], ids=["no tag of ours", "a role"])
def test_a_custom_amis_ungated_node_has_its_node_groups_taint_when_it_is_released(sandbox, launch, tags):
    instance = sandbox.node_group("gpu", labels={"team": "ml"}, taints=[TAINT], **tags).launch()
    instance.register()
    launch(instance.event)
    assert (instance.state, instance.node.taints) == ("InService", {TAINT})
    assert instance.node.labels["team"] == "ml"


def test_a_custom_amis_node_gets_its_node_groups_taint_with_no_hook(sandbox, watching):
    instance = sandbox.node_group("gpu", taints=[TAINT], hooked=False).launch()
    run = watching(instance.running_event)
    instance.register()
    run.result()
    assert instance.node.taints == {TAINT}


def test_a_node_groups_taint_that_an_agent_lifted_before_the_first_sweep_stays_lifted(
    sandbox, cluster, sweep
):
    instance = sandbox.node_group("gpu", taints=[TAINT], hooked=False, roles="gpu").launch()
    instance.register(taints=[TAINT])
    cluster.taint(instance.node_name, remove=TAINT)
    sandbox.clock.advance(minutes=1)
    assert sweep().reason == "Labeled"
    assert (instance.node.roles, instance.node.taints) == ({"gpu"}, set())


def test_a_gated_node_gets_its_node_groups_taint_however_late_it_is_met(sandbox, sweep):
    instance = sandbox.node_group("gpu", taints=[TAINT], hooked=False, roles="gpu").launch()
    instance.register(gated=True)
    sandbox.clock.advance(minutes=1)
    sweep()
    assert instance.node.taints == {TAINT}


def test_a_node_groups_taint_is_given_only_at_the_first_labelling(sandbox, cluster, serve, sweep):
    instance = serve(sandbox.node_group("gpu", taints=[TAINT], roles="gpu"))
    assert instance.node.taints == {TAINT}
    cluster.taint(instance.node_name, remove=TAINT)
    sweep()
    assert instance.node.taints == set()


@pytest.mark.parametrize("gated", [False, True])
def test_a_standard_amis_node_group_gives_no_label_or_taint_of_its_own(sandbox, launch, gated):
    pool = sandbox.node_group(
        "gpu", labels={"team": "ml"}, taints=[TAINT], ami_type=STANDARD_AMI, roles="gpu"
    )
    instance = pool.launch()
    instance.register(gated=gated)
    assert launch(instance.event).reason == "Labeled"
    assert (instance.node.labels, instance.node.taints) == ({"node-role.kubernetes.io/gpu": ""}, set())


def test_an_instance_whose_tags_show_late_is_labelled_as_it_registers(sandbox, watching):
    instance = sandbox.instance()

    def show_tags():
        sandbox.clock.advance(seconds=2)
        instance.tag(roles="gpu", taints=TAINT)

    sandbox.aws.intercept("ec2:DescribeInstances", faults.then(show_tags), times=1)
    run = watching(instance.running_event)
    instance.register()
    assert (run.result().reason, instance.node.roles, instance.node.taints) == ("Labeled", {"gpu"}, {TAINT})


@pytest.mark.parametrize("source", ["cluster", "node group"])
@pytest.mark.parametrize("before", ["web admin", "web-"], ids=["a revoked role", "a mended typo"])
def test_a_warm_function_uses_no_tag_that_it_read_before_the_instance_started(
    sandbox, cluster, source, before
):
    pool = sandbox.node_group("web")
    tag = sandbox.tag_cluster if source == "cluster" else pool.tag
    warm = sandbox.function("launch")
    tag(roles=before)
    earlier = pool.launch()
    earlier.register()
    warm(earlier.event)

    tag(roles="web")
    sandbox.clock.advance(seconds=15)
    instance = pool.launch()
    instance.age(minutes=-15 / 60)  # The sandbox stamps an instance with the real time.
    born = instance.register()

    assert (warm(instance.event).reason, instance.state) == ("Labeled", "InService")
    assert [node.roles for node in cluster.revisions(born)] == [set(), {"web"}]
