"""A node may be able to tag its own instance, so those tags are believed in full only while it starts."""

import pytest

from spellings import ROLE

TAINT = "dedicated=gpu:NoSchedule"
GRAB = {"node-labeler:roles:x": "payments"}


def test_a_new_node_gets_what_its_instances_tags_give_and_keeps_it(sandbox, serve, sweep):
    instance = serve(sandbox.group("web", template_tags=GRAB, roles="web"))
    sandbox.clock.advance(minutes=3)
    assert (sweep().results, instance.node.roles) == ([], {"web", "payments"})


def test_an_instances_new_tag_is_believed_while_our_hook_is_open(gpu, launch, sweep):
    gpu.tag(wait="ready")
    instance = gpu.launch()
    instance.register(status={"conditions": [{"type": "Ready", "status": "False"}]})
    assert (launch(instance.event).reason, instance.node.roles) == ("NodeNotReady", {"gpu"})
    instance.tag(GRAB)
    sweep()
    assert (instance.state, instance.node.roles) == ("Pending:Wait", {"gpu", "payments"})


@pytest.mark.parametrize(
    "tags", [GRAB, {"node-labeler:labels": "node-restriction.kubernetes.io/pci=true"}], ids=str
)
def test_a_serving_node_gets_no_trusted_label_from_its_instances_new_tag(gpu, serve, launch, sweep, tags):
    instance = serve(gpu)
    instance.tag(tags)
    response = sweep()
    assert (response.reason, instance.node.labels) == ("NeedsApproval", {ROLE + "gpu": ""})
    assert "--trust-instance-tags" in response.message
    assert (launch(instance.event).reason, instance.node.labels) == ("NeedsApproval", {ROLE + "gpu": ""})


def test_neither_an_approve_tag_nor_unlimited_removals_trusts_an_instances_new_tag(gpu, serve, sweep, until):
    instance = serve(gpu)
    instance.tag(GRAB)
    gpu.tag(approve=f"{until} payments")
    assert (sweep(MaxRemovals="unlimited").reason, instance.node.roles) == ("NeedsApproval", {"gpu"})


@pytest.mark.parametrize("roles", ["web @tag:Role", "if:tag:Role=payments payments"])
def test_an_instances_new_tag_gives_no_role_through_a_reference_or_a_condition(sandbox, serve, sweep, roles):
    instance = serve(sandbox.group("web", {"node-labeler:roles:2": roles}, roles="web"))
    instance.tag({"Role": "payments"})
    assert (sweep().reason, instance.node.roles) == ("NeedsApproval", {"web"})


def test_a_role_that_waits_for_trust_delays_nothing_else(gpu, serve, sweep):
    instance = serve(gpu)
    instance.tag(GRAB, labels="team=ml")
    gpu.tag(roles="gpu more")
    assert (sweep().reason, instance.node.roles) == ("NeedsApproval", {"gpu", "more"})
    assert instance.node.labels["team"] == "ml"


def test_on_eks_a_serving_nodes_pool_tag_is_still_believed(sandbox, sweep):
    instance = sandbox.instance({"karpenter.sh/nodepool": "gpu", "node-labeler:labels": "team=ml"})
    instance.register()
    sweep()
    sandbox.tag_cluster(roles="@pool")
    assert (sweep().reason, instance.node.roles) == ("Labeled", {"gpu"})


def test_an_instance_cannot_approve_hiding_the_clusters_taint(sandbox, serve, sweep, until):
    sandbox.tag_cluster(taints=f"if:pool=gpu {TAINT}")
    instance = serve(sandbox.node_group("gpu", roles="gpu"))
    assert instance.node.taints == {TAINT}
    instance.tag(taints="", approve=f"{until} dedicated")
    assert (sweep().reason, instance.node.taints) == ("NeedsApproval", {TAINT})


def test_a_wrong_tag_on_the_instance_holds_up_no_approved_loss_of_a_role(gpu, serve, sweep, until):
    instance = serve(gpu)
    instance.tag(nonsense="1")
    gpu.tag(roles="", approve=f"{until} gpu")
    assert (sweep().reason, instance.node.roles) == ("InvalidTags", set())


def test_a_wrong_tag_on_the_instance_acts_like_a_loss_that_waits(cluster, gpu, serve, sweep, until):
    instance = serve(gpu)
    instance.tag(nonsense="1")
    gpu.tag(roles="gpu more", taints="", approve=f"{until} {TAINT}")
    cluster.label(instance.node_name, {ROLE + "gpu": None})
    assert (sweep().reason, instance.node.roles, instance.node.taints) == ("InvalidTags", {"gpu"}, {TAINT})


def test_a_propagated_copy_does_not_keep_a_role_that_the_group_has_revoked(sandbox, serve, sweep, until):
    group = sandbox.group("gpu")
    group.tag(roles="gpu", propagate=True)
    instance = serve(group)
    group.untag("node-labeler:roles")
    assert (sweep().reasons, instance.node.roles) == ({instance.id: "NeedsApproval"}, {"gpu"})

    group.tag(approve=f"{until} gpu")
    sweep()
    assert instance.node.roles == set()
    # The Node is still under two minutes old, and must not pass for new now that it has nothing.
    bare = instance.node
    assert (sweep().reason, instance.node) == ("NeedsApproval", bare)
