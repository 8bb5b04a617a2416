from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.cluster import NODES
from node_labeler_cli.sandbox.errors import wait_for

STARTING = {"conditions": [{"type": "Ready", "status": "False"}]}


def become_ready(cluster, name):
    status = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    cluster.request("PATCH", f"{NODES}/{name}/status", status, as_node=name)


def test_with_wait_ready_the_node_is_labelled_at_once_and_released_when_ready(sandbox, cluster, gpu):
    gpu.tag(wait="ready")
    instance, ready_when_released = gpu.launch(), []
    note = faults.first(
        lambda: ready_when_released.append(instance.node.raw["status"]["conditions"][0]["status"])
    )
    sandbox.aws.intercept("autoscaling:CompleteLifecycleAction", note)
    instance.register(gated=True, status=STARTING)
    run = sandbox.function("launch").start(instance.event)
    wait_for(lambda: instance.node.roles, "the role")
    assert (instance.node.gated, instance.state) == (False, "Pending:Wait")

    become_ready(cluster, instance.node_name)

    assert run.result(timeout=100).reason == "Labeled"
    assert (instance.state, ready_when_released) == ("InService", ["True"])


def test_a_node_that_is_ready_too_late_for_launch_is_released_by_a_sweep(
    sandbox, cluster, gpu, launch, sweep
):
    gpu.tag(wait="ready")
    instance = gpu.launch()
    instance.register(status=STARTING)
    assert (launch(instance.event).reason, sweep().reason) == ("NodeNotReady", "NodeNotReady")
    assert (instance.node.roles, instance.state) == ({"gpu"}, "Pending:Wait")
    assert sandbox.aws.count("autoscaling:RecordLifecycleActionHeartbeat") == 0

    become_ready(cluster, instance.node_name)
    sweep()
    assert instance.state == "InService"
