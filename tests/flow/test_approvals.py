"""No edit to a tag takes a label or taint from a serving Node until someone approves it."""

import re

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.account import HOOK
from spellings import GATE, PAUSE, ROLE

TAINT = "dedicated=gpu:NoSchedule"


def offered(response):
    """The approve tags that the message offers, as a user would copy them."""
    tags = dict(re.findall(r"`(node-labeler:approve[^=`]*)=([^`]*)`", response.message))
    assert tags, response.message
    return tags


@pytest.mark.parametrize("count", [1, 20])
def test_every_node_waits_when_its_groups_tags_are_deleted(gpu, sweep, gauges, count):
    instances = gpu.launch_many(count)
    for instance in instances:
        instance.register()
    sweep()
    gpu.untag("node-labeler:roles", "node-labeler:taints")

    assert sweep().reasons == {instance.id: "NeedsApproval" for instance in instances}
    assert [(each.node.roles, each.node.taints) for each in instances] == [({"gpu"}, {TAINT})] * count
    assert gauges()["BlockedNodes"] == count


@pytest.mark.parametrize("limit", ["", "0", "5"])
def test_an_old_stacks_limit_lets_no_loss_through(gpu, serve, sweep, limit):
    instance = serve(gpu)
    gpu.untag("node-labeler:roles")
    assert (sweep(MaxRemovals=limit).reason, instance.node.roles) == ("NeedsApproval", {"gpu"})


def test_with_unlimited_removals_every_loss_counts_as_approved(gpu, serve, sweep):
    instance = serve(gpu)
    gpu.untag("node-labeler:taints")
    gpu.tag(roles="other")
    assert sweep(MaxRemovals="unlimited").reason == "Labeled"
    assert (instance.node.roles, instance.node.taints) == ({"other"}, set())


def test_a_new_taint_waits_with_the_change_of_a_label_in_the_same_edit(sandbox, serve, sweep):
    group = sandbox.group("pool", labels="team=a")
    instance = serve(group)
    group.tag(labels="team=b", taints="team=b:NoSchedule")

    response = sweep()
    assert (instance.node.labels, instance.node.taints) == ({"team": "a"}, set())
    assert response.reason == "NeedsApproval"

    group.tag(offered(response))
    assert sweep().reason == "Labeled"
    assert (instance.node.labels, instance.node.taints) == ({"team": "b"}, {"team=b:NoSchedule"})


def test_while_a_loss_waits_only_the_old_values_of_approved_labels_go(sandbox, serve, sweep, until):
    group = sandbox.group("pool", roles="kept revoked", labels="team=a", taints=TAINT)
    instance = serve(group)
    group.tag(roles="new", labels="team=b", taints="", approve=f"{until} revoked team=a {TAINT}")

    assert sweep().reason == "NeedsApproval"
    assert (instance.node.labels, instance.node.taints) == ({ROLE + "kept": ""}, {TAINT})


def test_while_a_loss_waits_the_gate_is_lifted_and_an_erased_key_is_put_back(cluster, gpu, serve, sweep):
    instance = serve(gpu)
    gpu.untag("node-labeler:roles")
    cluster.taint(instance.node_name, add=GATE, remove=TAINT)
    assert (sweep().reason, instance.node.roles, instance.node.taints) == ("NeedsApproval", {"gpu"}, {TAINT})


def test_a_value_that_was_changed_by_hand_waits_with_an_alarm(sandbox, cluster, serve, sweep, gauges):
    instance = serve(sandbox.group("pool", labels="team=a"))
    cluster.label(instance.node_name, {"team": "mine"})
    assert (sweep().reason, instance.node.labels) == ("NeedsApproval", {"team": "mine"})
    assert gauges()["BlockedNodes"] == 1


@pytest.mark.parametrize("approval", ["gpu", "gpu untill:2020-01-05", "gpu until 2020-01-05"])
def test_an_approval_with_no_date_approves_nothing_and_gives_a_warning(gpu, serve, sweep, approval):
    instance = serve(gpu)
    gpu.tag(roles="", approve=approval)
    response = sweep()
    assert (response.reason, instance.node.roles) == ("NeedsApproval", {"gpu"})
    warning = response.message.partition("Warning: ")[2]
    assert "node-labeler:approve" in warning
    assert "until:" in warning


def test_the_approval_of_a_taints_new_value_does_not_approve_the_next_mistake(gpu, serve, sweep):
    instance = serve(gpu)
    gpu.tag(taints="dedicated=ml:NoSchedule")
    gpu.tag(offered(sweep()))
    assert (sweep().reason, instance.node.taints) == ("Labeled", {"dedicated=ml:NoSchedule"})

    gpu.untag("node-labeler:taints")
    assert (sweep().reason, instance.node.taints) == ("NeedsApproval", {"dedicated=ml:NoSchedule"})


def test_the_approval_of_a_role_does_not_approve_a_taint_of_the_same_name(sandbox, serve, sweep):
    group = sandbox.group("gpu", roles="gpu", taints="gpu:NoSchedule")
    instance = serve(group)
    group.untag("node-labeler:roles")
    group.tag(offered(sweep()))
    group.untag("node-labeler:taints")

    response = sweep()
    assert (instance.node.roles, instance.node.taints) == (set(), {"gpu:NoSchedule"})
    assert response.reason == "NeedsApproval"


def test_a_bare_word_approves_a_role_or_any_value_of_a_key(gpu, serve, sweep, until):
    instance = serve(gpu)
    gpu.tag(roles="other", taints="", approve=f"{until} gpu dedicated")
    assert (sweep().reason, instance.node.roles, instance.node.taints) == ("Labeled", {"other"}, set())


@pytest.mark.parametrize("count", [2, 12], ids=["one tag", "several tags"])
def test_the_offered_approval_fits_in_tags_and_approves_the_whole_edit(sandbox, serve, sweep, count):
    roles = " ".join(f"role-{number}" for number in range(count))
    group = sandbox.group("pool", roles=roles, labels="team=a spot=", taints=TAINT)
    instance = serve(group)
    group.tag(roles="new", labels="", taints="")

    tags = offered(sweep())
    assert max(map(len, tags.values())) <= 256
    group.tag(tags)
    assert sweep().reason == "Labeled"
    assert (instance.node.labels, instance.node.taints) == ({ROLE + "new": ""}, set())


def test_a_taint_for_every_node_waits_until_that_exact_taint_is_approved(sandbox, serve, sweep, until):
    instance = serve(sandbox.group("web", roles="web"))
    sandbox.tag_cluster(taints=TAINT, approve=f"{until} dedicated=other:NoSchedule")
    assert (sweep().reason, instance.node.taints) == ("NeedsApproval", set())
    sandbox.tag_cluster(approve=f"{until} {TAINT}")
    assert (sweep().reason, instance.node.taints) == ("Labeled", {TAINT})


def test_a_detached_instance_has_ordinary_losses(sandbox, gpu, serve, sweep, until):
    instance = serve(gpu)
    sandbox.clock.advance(minutes=3)
    instance.detach()
    gpu.untag("node-labeler:roles")

    assert sweep().reasons == {instance.id: "NeedsApproval"}
    assert (instance.node.roles, instance.node.taints) == ({"gpu"}, {TAINT})

    sandbox.tag_cluster(approve=f"{until} gpu")
    sweep()
    assert (instance.node.roles, instance.node.taints) == (set(), {TAINT})


def test_a_near_miss_takes_nothing_by_itself_and_holds_up_no_approved_loss(gpu, serve, sweep, until):
    instance = serve(gpu)
    gpu.untag("node-labeler:roles")
    gpu.tag({"node_labeler:roles": "gpu"})
    assert "node_labeler:roles" in sweep().message
    assert instance.node.roles == {"gpu"}

    gpu.tag(approve=f"{until} gpu")
    sweep()
    assert instance.node.roles == set()


def test_a_kubelet_that_changes_a_label_holds_up_no_approved_loss(sandbox, cluster, serve, sweep, until):
    group = sandbox.group("pool", roles="admin", labels="team=a")
    instance = serve(group)
    cluster.label(instance.node_name, {"team": "mine"}, as_node=True)
    group.tag(roles="", approve=f"{until} admin")
    assert (sweep().reason, instance.node.labels) == ("NeedsApproval", {"team": "mine"})


@pytest.mark.parametrize("reason", ["Paused", "AwsError", "InvalidTags"])
def test_a_pause_an_unread_source_or_a_groups_wrong_tag_holds_up_an_approved_loss(
    sandbox, cluster, serve, sweep, until, reason
):
    pool = sandbox.node_group("gpu")
    pool.group.tag(roles="gpu")
    instance = serve(pool)
    pool.group.tag(roles="", approve=f"{until} gpu")
    if reason == "Paused":
        cluster.label(instance.node_name, {PAUSE: "paused"})
    elif reason == "AwsError":
        sandbox.aws.intercept("eks:DescribeNodegroup", faults.aws_error("AccessDenied"))
    else:
        pool.group.tag(labels="team")
    assert (sweep().reasons[instance.id], instance.node.roles) == (reason, {"gpu"})


def test_a_run_corrects_its_own_first_labelling_with_no_hook_and_no_approval(sandbox, cluster, watching):
    group = sandbox.group("pool", hooked=False, roles="old")
    instance = group.launch()
    run = watching(instance.running_event)
    group.tag(roles="new")
    sandbox.clock.advance(seconds=11)
    born = instance.register()

    assert run.result().reason == "Labeled"
    assert [node.roles for node in cluster.revisions(born)] == [set(), {"old"}, {"new"}]


def test_a_run_whose_second_read_is_slow_takes_nothing_from_a_node_that_now_serves(sandbox, gpu, watching):
    instance = gpu.launch()
    run = watching(instance.event)

    def meanwhile():
        sandbox.aws.client("autoscaling").complete_lifecycle_action(
            AutoScalingGroupName=gpu.name,
            LifecycleHookName=HOOK,
            InstanceId=instance.id,
            LifecycleActionResult="CONTINUE",
        )
        gpu.untag("node-labeler:taints")
        sandbox.clock.advance(seconds=11)

    sandbox.aws.intercept("autoscaling:DescribeAutoScalingGroups", faults.first(meanwhile), times=1)
    sandbox.aws.intercept("autoscaling:DescribeAutoScalingGroups", faults.throttle, times=1)
    sandbox.clock.advance(seconds=11)
    instance.register()

    assert (run.result().reason, instance.node.taints) == ("NeedsApproval", {TAINT})
