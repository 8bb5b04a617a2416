"""Tags can change, or first show, while launch waits for the Node."""

import pytest

from node_labeler_cli.sandbox import faults

COMPLETE = "autoscaling:CompleteLifecycleAction"


def start_waiting(sandbox, instance):
    run = sandbox.function("launch").start(instance.event)
    sandbox.wait_for_watch()
    return run


def test_the_gate_is_lifted_only_on_the_tags_that_an_edit_during_the_wait_left(sandbox, cluster):
    group = sandbox.group("pool", roles="admin")
    instance = group.launch()
    run = start_waiting(sandbox, instance)
    group.tag(roles="gpu", taints="dedicated=gpu:NoSchedule")
    sandbox.clock.advance(seconds=11)
    born = instance.register(gated=True)

    assert (run.result().reason, instance.state) == ("Labeled", "InService")
    opened = [(each.roles, each.taints) for each in cluster.revisions(born) if not each.gated]
    assert opened == [({"gpu"}, {"dedicated=gpu:NoSchedule"})]


@pytest.mark.parametrize("taint", ["dedicated=gpu:NoSchedule", "dedicated=gpu:NoExecute"])
def test_an_ungated_node_is_patched_at_once_and_corrected_before_its_hook_is_completed(
    sandbox, cluster, taint
):
    group = sandbox.group("pool", roles="admin")
    instance = group.launch()
    at_completion = []
    sandbox.aws.intercept(COMPLETE, faults.first(lambda: at_completion.append(instance.node)))
    run = start_waiting(sandbox, instance)
    group.tag(roles="gpu", taints=taint)
    sandbox.clock.advance(seconds=11)
    born = instance.register()

    assert (run.result().reason, instance.state) == ("Labeled", "InService")
    assert [(node.roles, node.taints) for node in at_completion] == [({"gpu"}, {taint})]
    assert [each.roles for each in cluster.revisions(born)] == [set(), {"admin"}, {"gpu"}]


def test_instance_tags_that_lagged_at_the_event_reach_a_node_that_joins_minutes_later(sandbox):
    instance = sandbox.group("pool").launch()
    run = start_waiting(sandbox, instance)
    instance.tag(labels="team=ml", taints="dedicated=ml:NoSchedule")
    sandbox.clock.advance(minutes=3)
    instance.register(gated=True)

    assert (run.result().reason, instance.state) == ("Labeled", "InService")
    assert (instance.node.labels, instance.node.taints) == ({"team": "ml"}, {"dedicated=ml:NoSchedule"})


@pytest.mark.parametrize("read", ["ec2:DescribeInstances", "autoscaling:DescribeAutoScalingGroups"])
def test_old_tags_that_cannot_be_read_again_lift_no_gate_and_complete_no_hook(sandbox, gpu, read):
    instance = gpu.launch()
    run = start_waiting(sandbox, instance)
    sandbox.aws.intercept(read, faults.aws_error("AccessDenied"))
    sandbox.clock.advance(seconds=11)
    instance.register(gated=True)

    assert (run.result().reason, instance.node.gated, instance.state) == ("AwsError", True, "Pending:Wait")


def test_instances_that_started_together_share_a_warm_launchs_reads_of_eks_for_a_minute(sandbox):
    sandbox.tag_cluster(roles="@pool")
    pool, function = sandbox.node_group("gpu"), sandbox.function("launch")
    instances = pool.launch_many(3)
    sandbox.clock.advance(seconds=2)  # An event's time is rounded down to a second.

    def launch_one():
        instance = instances.pop()
        instance.register(gated=True)
        sandbox.aws.calls.clear()
        function(instance.event)
        return instance.node.roles, sandbox.aws.count("eks:*"), sandbox.aws.count()

    launch_one()
    assert launch_one() == ({"gpu"}, 0, 3)
    pool.tag(roles="edited")
    sandbox.clock.advance(seconds=61)
    assert launch_one() == ({"edited"}, 2, 5)


def test_a_warm_function_does_not_give_a_role_that_the_cluster_has_since_renamed(sandbox):
    group = sandbox.group("web")
    warm = sandbox.function("launch", WaitSeconds=0)
    for role in ("old", "new"):
        sandbox.tag_cluster(roles=role)
        instance = group.launch()
        instance.register()
        warm(instance.event)
        assert (instance.node.roles, instance.state) == ({role}, "InService")
        sandbox.clock.advance(seconds=30)
