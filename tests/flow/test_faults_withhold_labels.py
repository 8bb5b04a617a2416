"""A wrong tag or a failed read keeps labels from a new Node, and does not leave it open to every pod."""

import pytest

from node_labeler.reasons import Reason
from node_labeler_cli.sandbox import faults
from simulation import raising
from spellings import GATE

TAINT = "dedicated=gpu:NoSchedule"
TYPO = "dedicated=gpu:NoShedule"
DENIED = faults.aws_error("AccessDenied", status=403)


def test_a_wrong_label_withholds_the_labels_and_mending_it_needs_no_approval(sandbox, launch, sweep, gauges):
    group = sandbox.group("gpu", roles="gpu", labels="team", taints=TAINT)
    instance = group.launch()
    instance.register()

    response = launch(instance.event)
    assert (response.reason, instance.state) == ("InvalidTags", "Pending:Wait")
    assert (instance.node.labels, instance.node.taints) == ({}, {TAINT})
    assert "node-labeler:labels" in response.message
    assert (sweep().reason, gauges()["HeldInstances"]) == ("InvalidTags", 1)

    group.tag(labels="team=ml")
    assert (sweep().reason, instance.state) == ("Labeled", "InService")
    assert (instance.node.roles, instance.node.labels["team"]) == ({"gpu"}, "ml")


@pytest.mark.parametrize("hooked", [True, False])
def test_launch_waits_for_the_node_although_a_tag_is_wrong(sandbox, watching, hooked):
    instance = sandbox.group("gpu", hooked=hooked, labels="team", taints=TAINT).launch()
    run = watching(instance.event if hooked else instance.running_event)
    instance.register()
    assert (run.result().reason, instance.node.labels, instance.node.taints) == ("InvalidTags", {}, {TAINT})


def test_after_a_fault_launch_reads_even_fresh_tags_again(sandbox, cluster, watching):
    group = sandbox.group("gpu", labels="team", taints=TAINT)
    instance = group.launch()
    run = watching(instance.event)
    group.tag(labels="team=ml")
    born = instance.register()

    assert (run.result().reason, instance.state) == ("Labeled", "InService")
    assert [(node.labels, node.taints) for node in cluster.revisions(born)] == [
        ({}, set()),
        ({}, {TAINT}),
        ({"team": "ml"}, {TAINT}),
    ]


def test_a_sweep_gives_the_taints_too_if_it_meets_the_node_first(sandbox, sweep):
    instance = sandbox.group("gpu", hooked=False, labels="team", taints=TAINT).launch()
    instance.register()
    assert (sweep().reason, instance.node.labels, instance.node.taints) == ("InvalidTags", {}, {TAINT})


def test_with_no_hook_a_taint_that_was_given_in_spite_of_a_fault_goes_only_with_approval(sandbox, sweep):
    group = sandbox.group("gpu", hooked=False, labels="team", taints=TAINT)
    instance = group.launch()
    instance.register()
    sweep()
    group.tag(labels="team=ml")
    group.untag("node-labeler:taints")
    assert (sweep().reason, instance.node.labels, instance.node.taints) == ("NeedsApproval", {}, {TAINT})


@pytest.mark.parametrize("tags", [{"labels": "team", "taints": TAINT}, {"taints": TYPO}])
def test_a_fault_writes_nothing_to_a_node_that_is_not_new(sandbox, sweep, tags):
    instance = sandbox.group("gpu", hooked=False, **tags).launch()
    before = instance.register()
    sandbox.clock.advance(minutes=3)
    assert (sweep().reason, instance.node) == ("InvalidTags", before)


def test_a_fault_writes_nothing_to_a_gated_node(sandbox, launch):
    instance = sandbox.group("gpu", labels="team", taints=TAINT).launch()
    before = instance.register(gated=True)
    assert (launch(instance.event).reason, instance.node) == ("InvalidTags", before)


@pytest.mark.parametrize(
    "wrong",
    [
        {"node-labeler:taints": TYPO},
        {"node-labeler:taint": "dedicated"},
        {"node-labeler:tiants": TAINT},
        {"node-labeler:labels": TAINT},
        {"node-labeler:autoscaler-tags": "everything"},
    ],
    ids=str,
)
def test_a_wrong_tag_that_may_hold_a_taint_gives_the_gate_and_nothing_else(sandbox, launch, sweep, wrong):
    group = sandbox.group("gpu", {"node-labeler:taints:2": "right:NoSchedule", **wrong}, roles="gpu")
    instance = group.launch()
    instance.register()

    assert (launch(instance.event).reason, instance.state) == ("InvalidTags", "Pending:Wait")
    assert (instance.node.labels, instance.node.markers, instance.node.taints) == ({}, {}, {GATE})

    sandbox.clock.advance(minutes=3)
    group.untag(*wrong)
    assert (sweep().reason, instance.state) == ("Labeled", "InService")
    assert (instance.node.roles, instance.node.taints) == ({"gpu"}, {"right:NoSchedule"})


@pytest.mark.parametrize(
    "wrong",
    [
        {"node-labeler:taints:ci": f"if:pool=ci {TYPO}"},
        {"node-labeler:taint:ci": f"if:pool=ci {TAINT}"},
        {"node-labeler:taints:ci": "if:pool=ci dedicated"},
    ],
    ids=["a mistyped item", "a mistyped key", "a forgotten effect"],
)
def test_a_mistyped_taint_gates_the_pool_that_its_condition_names_and_touches_no_other(
    sandbox, launch, wrong
):
    sandbox.tag_cluster(wrong, roles="@pool")
    ci, web = sandbox.node_group("ci").launch(), sandbox.node_group("web").launch()
    ci.register()
    web.register()

    assert (launch(web.event).reason, web.state) == ("Labeled", "InService")
    assert (web.node.roles, web.node.taints) == ({"web"}, set())
    assert (launch(ci.event).reason, ci.state) == ("InvalidTags", "Pending:Wait")
    assert (ci.node.roles, ci.node.taints) == (set(), {GATE})


def test_a_typo_in_a_role_gives_no_gate(sandbox, launch, sweep):
    instance = sandbox.group("web", hooked=False, roles="web!").launch()
    instance.register()
    assert (launch(instance.running_event).reason, sweep().reason) == ("InvalidTags", "InvalidTags")
    assert (instance.node.labels, instance.node.taints) == ({}, set())


def test_a_nodepools_node_is_never_gated(sandbox, launch, sweep):
    tags = {"karpenter.sh/nodepool": "gpu", "node-labeler:roles": "gpu", "node-labeler:taints": TYPO}
    instance = sandbox.instance(tags)
    instance.register()
    assert (launch(instance.running_event).reason, sweep().reason) == ("InvalidTags", "InvalidTags")
    assert (instance.node.labels, instance.node.gated) == ({}, False)


def test_a_host_is_never_gated(sandbox, cluster, sweep):
    sandbox.tag_cluster(taints=f"if:host=board-0 {TYPO}")
    cluster.register("board-0", provider_id="k3s://board-0")
    assert (sweep().reason, cluster.node("board-0").gated) == ("InvalidTags", False)


def test_a_node_group_that_cannot_be_read_does_not_withhold_the_groups_taint(sandbox, launch):
    pool = sandbox.node_group("gpu")
    pool.group.tag(roles="gpu", taints=TAINT)
    instance = pool.launch()
    instance.register()
    sandbox.aws.intercept("eks:DescribeNodegroup", DENIED)

    assert (launch(instance.event).reason, instance.state) == ("AwsError", "Pending:Wait")
    assert (instance.node.labels, instance.node.taints) == ({}, {TAINT})


def test_a_warm_function_gives_the_groups_taint_while_eks_throttles_every_call(sandbox, gpu, quick_retries):
    earlier, instance = gpu.launch_many(2)
    warm = sandbox.function("launch")
    earlier.register()
    warm(earlier.event)
    sandbox.clock.advance(seconds=61)
    sandbox.aws.intercept("eks:*", faults.throttle)
    instance.register()

    assert (warm(instance.event).reason, instance.state) == ("AwsError", "Pending:Wait")
    assert (instance.node.labels, instance.node.taints) == ({}, {TAINT})


@pytest.mark.parametrize("read", ["ec2:DescribeInstances", "autoscaling:DescribeAutoScalingGroups"])
def test_nothing_is_written_if_the_instance_or_its_group_cannot_be_read(sandbox, gpu, launch, sweep, read):
    sandbox.tag_cluster(taints="if:pool=gpu cluster:NoSchedule")
    instance = gpu.launch()
    before = instance.register()
    sandbox.aws.intercept(read, DENIED)
    assert launch(instance.event).reason == "AwsError"
    sweep()
    assert (instance.node, instance.state) == (before, "Pending:Wait")


@pytest.mark.parametrize("source", ["node_group", "cluster_tags"])
def test_a_failed_second_read_changes_nothing_on_a_node_that_a_whole_read_labelled(world, source):
    world.tags_of_cluster["env"] = "prod"
    world.tag_cluster(taints="general:NoSchedule")
    world.group("ml", timeout=0, **{"taints:env": "env=@tag:env:NoSchedule"})
    world.tag("ml", {"eks:cluster-name": "prod"})
    world.manage("ml", roles="ml", taints="ml:NoSchedule")
    instance = world.start("ml", "InService")
    world.timer.at(39, lambda: world.faults.update({source: raising(Reason.AWS_ERROR)}))
    world.timer.at(40, lambda: world.register(instance))

    (outcome,) = world.watch(instance)
    assert (outcome.reason, len(world.called("patch"))) == ("AwsError", 1)
    assert (world.roles(instance), world.taints(instance)) == (
        {"ml"},
        {"ml:NoSchedule", "env=prod:NoSchedule"},
    )
