"""The cluster's tags and managed node groups, through the handlers."""

from collections import Counter

import pytest

from node_labeler_cli.sandbox import faults
from spellings import GATE, ROLE

TAINT = "dedicated=gpu:NoSchedule"


def test_tags_that_the_aws_cli_puts_on_a_node_group_replace_the_clusters_until_they_go(
    sandbox, shell, sweep, dated
):
    sandbox.tag_cluster(roles="@pool", labels="tier=1")
    pool = sandbox.node_group("gpu", labels={"team": "ml"}, taints=[TAINT])
    instance = pool.launch()
    instance.register(gated=True)
    shell(f"aws eks tag-resource --resource-arn {pool.arn} --tags node-labeler:roles=training")

    sweep()
    assert instance.node.labels == {ROLE + "training": "", "tier": "1", "team": "ml"}
    assert (instance.node.taints, instance.state) == ({TAINT}, "InService")

    sandbox.tag_cluster(approve=dated("training tier team"))
    pool.untag("node-labeler:roles")
    sandbox.untag_cluster("node-labeler:labels")
    sweep()
    assert instance.node.labels == {ROLE + "gpu": "", "team": "ml"}


def test_off_eks_the_secrets_tags_are_the_clusters(sandbox, sweep, dated):
    parameters = sandbox.off_eks()
    sandbox.tag_secret(roles="@pool")
    instance = sandbox.group("agents").launch()
    instance.register()
    instance.age(minutes=30)
    sweep(**parameters)
    assert instance.node.roles == {"agents"}

    sandbox.tag_secret(approve=dated("agents"))
    sandbox.untag_secret("node-labeler:roles")
    sweep(**parameters)
    assert instance.node.roles == set()


FAULTS = {
    "denied": faults.aws_error("AccessDeniedException", status=403),
    "throttled": faults.throttle,
    "hung": faults.hang,
    "not found": faults.aws_error("ResourceNotFoundException", status=404),
}


def joined(pool, **registration):
    """An instance with a Node, and old enough that missing tags would be believed."""
    instance = pool.launch()
    instance.age(minutes=5)
    instance.register(**registration)
    return instance


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("call", ["eks:DescribeCluster", "secretsmanager:DescribeSecret"])
def test_unread_cluster_tags_remove_nothing_and_lift_no_gate(
    sandbox, cluster, quick_retries, call, fault, dated
):
    on_eks = call.startswith("eks")
    sweep = sandbox.function("sweep", **({} if on_eks else sandbox.off_eks()))
    tags = {"node-labeler:roles:boards": "if:host-prefix=board- runner"}
    (sandbox.tag_cluster if on_eks else sandbox.tag_secret)(tags, roles="@pool", taints=TAINT)
    group = sandbox.group("gpu", approve=dated("gpu dedicated"))
    serving = joined(group)
    cluster.register("board-0")
    sweep()
    assert (serving.node.roles, cluster.node("board-0").roles) == ({"gpu"}, {"runner"})
    new = joined(group, gated=True)
    before = cluster.nodes()

    sandbox.aws.intercept(call, FAULTS[fault])
    response = sweep(seconds=10 if fault == "hung" else None)

    assert (cluster.nodes(), new.state, response.reasons[new.id]) == (before, "Pending:Wait", "AwsError")
    assert sandbox.aws.count("autoscaling:RecordLifecycleActionHeartbeat") == 1
    sandbox.aws.heal()
    sweep()
    assert (new.node.taints, new.state) == ({TAINT}, "InService")


@pytest.mark.parametrize("fault", ["denied", "throttled", "hung"])
def test_an_unread_node_group_blocks_only_its_own_instances(
    sandbox, launch, sweep, quick_retries, fault, dated
):
    def fail_for_gpu(call, forward):
        return FAULTS[fault](call, forward) if call.request.target.endswith("/gpu") else forward()

    sandbox.tag_cluster(approve=dated("gpu dedicated"))
    broken = sandbox.node_group("gpu", roles="gpu", taints=[TAINT])
    serving = joined(broken, gated=True)
    sweep()
    assert serving.node.roles == {"gpu"}
    new = joined(broken, gated=True)
    pools = [sandbox.node_group("web", roles="web"), sandbox.group("plain", roles="web")]
    others = [joined(pool, gated=True) for pool in pools]
    before = serving.node, new.node

    sandbox.aws.intercept("eks:DescribeNodegroup", fail_for_gpu)
    response = sandbox.function("sweep")(seconds=12 if fault == "hung" else None)

    assert (response.reasons[new.id], new.state) == ("AwsError", "Pending:Wait")
    assert [(x.node.roles, x.node.gated, x.state) for x in others] == [({"web"}, False, "InService")] * 2
    if fault != "hung":
        assert launch(new.event).reason == "AwsError"
    assert (serving.node, new.node) == before


def test_a_node_group_that_eks_does_not_have_is_a_warning_and_what_it_gave_stays(
    sandbox, launch, sweep, dated
):
    pool = sandbox.node_group("gpu", roles="gpu", labels={"team": "ml"})
    serving = joined(pool, gated=True)
    sweep()
    pool.group.tag({"eks:nodegroup-name": "gone"}, taints=TAINT, approve=dated("gpu team"))
    new = joined(pool, gated=True)

    for response in (launch(new.event), sweep()):
        assert response.reason == "Labeled"
        assert f"Warning: Group {pool.group.name}: EKS has no node group gone" in response.message
    assert (serving.node.labels, serving.node.taints) == ({ROLE + "gpu": "", "team": "ml"}, {TAINT})
    assert (new.node.taints, new.state) == ({TAINT}, "InService")


def test_a_node_group_that_has_no_resources_yet_still_gives_its_tags_and_taints(sandbox, sweep, dated):
    pool = sandbox.node_group("gpu", roles="gpu", taints=[TAINT])
    first = joined(pool, gated=True)
    sweep()
    sandbox.tag_cluster(approve=dated("gpu dedicated"))
    pool.still_creating()
    second = joined(pool, gated=True)
    sweep()
    assert [(each.node.roles, each.node.taints) for each in (first, second)] == [({"gpu"}, {TAINT})] * 2


def test_a_cluster_tags_losses_wait_in_every_pool_for_one_approval(sandbox, cluster, sweep, dated):
    sandbox.tag_cluster(roles="worker")
    instances = [joined(sandbox.node_group(name)) for name in ("a", "b", "c")]
    sweep()
    before = cluster.nodes()
    sandbox.untag_cluster("node-labeler:roles")

    assert sweep().reasons == {each.id: "NeedsApproval" for each in instances}
    assert cluster.nodes() == before

    sandbox.tag_cluster(approve=dated("worker"))
    sweep()
    assert [each.node.roles for each in instances] == [set()] * 3


def test_an_upgrade_writes_nothing_where_the_node_group_already_has_our_tags(sandbox, cluster, sweep):
    tags = {"node-labeler:roles": "gpu", "node-labeler:labels": "team=ml", "node-labeler:taints": TAINT}
    copied = sandbox.node_group("gpu", tags, labels={"own": "1"}, taints=["own:NoSchedule"])
    copied.group.tag(tags)
    labelled, bare = joined(copied), joined(sandbox.node_group("web", roles="web"))
    sweep(ReadClusterTags="false")
    before = labelled.node
    assert (before.roles, bare.node.roles) == ({"gpu"}, set())

    cluster.clear_audit()
    sweep(ReadClusterTags="false")
    assert cluster.audit() == ["list nodes"]

    sweep()
    assert (labelled.node, bare.node.roles) == (before, {"web"})


def test_a_quiet_sweep_adds_one_call_for_the_cluster_and_one_for_each_node_group(sandbox, cluster):
    def calls_when_quiet(**parameters):
        sweep = sandbox.function("sweep", **parameters)
        sweep()
        sandbox.aws.calls.clear()
        cluster.clear_audit()
        sweep()
        assert cluster.audit() == ["list nodes"]
        return Counter(call.action for call in sandbox.aws.calls)

    sandbox.tag_cluster(roles="@pool")
    for pool in (sandbox.node_group("a"), sandbox.node_group("b"), sandbox.group("plain")):
        joined(pool)
        joined(pool)
    sandbox.node_group("empty")
    added = calls_when_quiet() - calls_when_quiet(ReadClusterTags="false")
    assert added == {"eks:DescribeCluster": 1, "eks:DescribeNodegroup": 2}


@pytest.mark.parametrize(
    ("ami", "taints"), [("AL2023_x86_64_STANDARD", set()), ("CUSTOM", {"agent:NoSchedule"})]
)
def test_a_startup_taint_that_a_standard_amis_kubelet_registered_with_stays_lifted(
    sandbox, sweep, ami, taints
):
    managed = sandbox.node_group("web", taints=[GATE, "agent:NoSchedule"], ami_type=ami, roles="web")
    instance = managed.launch()
    instance.register(gated=True)
    sweep()
    assert instance.node.taints == taints
