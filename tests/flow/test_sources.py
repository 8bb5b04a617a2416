"""The cluster's tags, managed node groups, hosts and waiting for Ready, through the whole flow.

No server runs.
"""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from node_labeler.model import Entry, Node
from node_labeler.own_keys import GATE, is_gated
from node_labeler.reasons import Failure, Reason
from simulation import raising
from spellings import LEDGER, ROLE, ledger


def board(world, name="board-0", **fields):
    world.store(Node(name, world.clock(), f"uid-{name}", **{"provider_id": f"k3s://{name}", **fields}))
    return SimpleNamespace(dns_name=name)


def test_a_new_instance_that_shows_no_tags_stays_gated_whatever_the_cluster_says(world):
    world.tag_cluster(roles="@pool worker")
    (instance,) = world.joined(None, gated=True)
    world.sweep()
    assert (world.roles(instance), is_gated(world.node(instance))) == (set(), True)
    world.machines[instance.id] = replace(instance, tags={"karpenter.sh/nodepool": "gpu"})
    world.sweep()
    assert (world.roles(instance), world.taints(instance)) == ({"gpu", "worker"}, set())


@pytest.mark.parametrize(
    ("cluster", "reason", "waited"), [("prod", "NodeNotFound", 300), ("other", "Ignored", 0)]
)
def test_a_state_change_waits_for_the_clusters_tags_only_if_the_instance_names_it(
    world, cluster, reason, waited
):
    world.tag_cluster(roles="@pool")
    instance = world.start(None)
    world.machines[instance.id] = replace(instance, tags={f"kubernetes.io/cluster/{cluster}": "owned"})
    assert ([each.reason for each in world.launch(instance)], world.timer.seconds) == ([reason], waited)


def test_a_node_groups_own_keys_go_on_with_the_gate_and_stay_its_own(world):
    own = [Entry("team", "ml"), Entry("t", "1", "NoExecute"), Entry("dedicated", "gpu", "NoSchedule")]
    left_to_eks = [
        Entry(ROLE + "admin"),
        Entry(GATE, "", "NoSchedule"),
        Entry("x/agent-not-ready", "", "NoSchedule"),
    ]
    world.manage("gpu", *own, *left_to_eks)
    (gated,), (ungated,) = world.joined("gpu", gated=True), world.joined("gpu")
    world.timer.sleep(31)  # By now, EKS has given the ungated Node those keys.
    world.sweep()
    assert (world.labels(gated), world.labels(ungated)) == (
        {"team": "ml", ROLE + "gpu": ""},
        {ROLE + "gpu": ""},
    )
    assert world.taints(gated) == {"t=1:NoExecute", "dedicated=gpu:NoSchedule"}

    world.edit(gated, remove_taints=["t=1:NoExecute"])
    world.tag("gpu", roles=None, taints=None)
    world.approve("gpu", "gpu dedicated")
    world.sweep()
    assert (world.labels(gated), world.taints(gated)) == ({"team": "ml"}, {"dedicated=gpu:NoSchedule"})


def test_a_node_groups_noexecute_is_left_to_eks_behind_the_gate_on_a_node_that_may_be_serving(world):
    world.manage("gpu", Entry("t", "1", "NoExecute"))
    instance = world.register(world.start("gpu", "InService", age=3600), gated=True)
    world.sweep()
    assert world.taints(instance) == {"dedicated=gpu:NoSchedule", f"{GATE}:NoSchedule"}
    world.edit(instance, add_taints=["t=1:NoExecute"])
    world.sweep()
    assert world.taints(instance) == {"dedicated=gpu:NoSchedule", "t=1:NoExecute"}


def test_a_ledger_that_names_a_node_group_does_not_stop_the_repair_of_a_label(world):
    world.tag_cluster(labels="team=ml")
    (instance,) = world.joined(
        "gpu", labels={"team": "mine"}, annotations={LEDGER: ledger("team", source="nodegroup")}
    )
    world.sweep()
    assert world.labels(instance)["team"] == "ml"


def test_pointing_at_an_unread_instance_holds_up_no_approved_loss(world):
    world.group("other", roles="other")
    (instance,), (unread,) = world.serving("gpu"), world.serving("other")
    world.manage("other")
    world.faults["node_group"] = raising(Reason.AWS_ERROR)
    world.store(replace(world.node(instance), addresses=(unread.address,)))
    world.tag("gpu", roles=None)
    world.approve("gpu", "gpu")
    world.sweep()
    assert world.roles(instance) == set()


def test_a_run_that_does_not_read_a_source_keeps_what_it_gave(world):
    world.tag_cluster(labels="a=1", annotations="b=2", **{"roles:hosts": "if:host=board-0 runner"})
    world.manage("gpu", **{"labels:2": "team=new", "roles:2": "managed"})
    (instance,), host = world.joined("gpu"), board(world)
    world.machines[instance.id] = replace(
        instance, tags={**instance.tags, "node-labeler:labels:2": "team=old"}
    )
    world.sweep()
    assert (world.roles(instance), world.labels(instance)["team"], world.roles(host)) == (
        {"gpu", "managed"},
        "new",
        {"runner"},
    )
    world.sweep(read_cluster_tags=False)
    assert (world.outcomes, world.called("patch", "cluster_tags", "node_group")) == ([], [])


def test_a_mistyped_condition_keeps_the_taint(world):
    world.tag("gpu", taints="if:capacity-type=on-demand t:NoSchedule")
    (instance,) = world.serving("gpu")
    world.tag("gpu", taints="if:capacity-type=ondemand t:NoSchedule")
    world.sweep()
    assert (world.reasons, world.taints(instance)) == ({instance.id: "InvalidTags"}, {"t:NoSchedule"})


def test_launch_passes_by_its_cache_when_another_run_has_labelled_the_node(world):
    world.tag_cluster(labels="a=1")
    world.serving("gpu")
    world.launch(*world.joined("gpu", 1, "Pending:Wait"))
    world.tag_cluster(labels="a=2")
    (instance,) = world.joined("gpu", 1, "Pending:Wait")
    world.edit(instance, {"a": "2"}, {LEDGER: ledger("a", source="cluster")})
    world.launch(instance)
    assert world.labels(instance)["a"] == "2"


def test_a_host_gets_only_the_tags_whose_host_condition_matches(world):
    world.tag_cluster(
        labels="all=1", roles="if:host-prefix=board- runner", taints="if:host=board-1 t:NoExecute"
    )
    gate = (Entry(GATE, "", "NoSchedule"),)
    first, second, other = (
        board(world, taints=gate),
        board(world, "board-1"),
        board(world, "nas", taints=gate),
    )
    world.sweep()
    assert (world.labels(first), world.taints(first)) == ({ROLE + "runner": ""}, set())
    assert world.taints(second) == {"t:NoSchedule"}
    assert (world.labels(other), is_gated(world.node(other))) == ({}, True)
    assert sorted((each.node, each.reason) for each in world.outcomes) == [
        ("board-0", "Labeled"),
        ("board-1", "NeedsEviction"),
    ]


@pytest.mark.parametrize("identity", ["name", "address"])
def test_a_host_that_claims_an_instance_still_loses_a_revoked_role_and_gains_none(world, identity):
    world.tag_cluster(roles="if:host=board-0 runner")
    host, instance = board(world, provider_id=""), world.start("gpu")
    world.sweep()
    world.store(replace(world.node(host), provider_id=instance.id, addresses=(instance.address,)))
    world.tag_cluster(roles=None, approve=f"until:{world.clock().date()} runner")
    world.at_any_address = world.at_addresses
    world.sweep(node_identity=identity)
    assert world.roles(host) == set()


def test_an_instances_node_cannot_become_a_host_by_hiding_its_address(world):
    world.at_any_address = world.at_addresses
    instance = world.start("gpu")
    node = board(world, provider_id="", addresses=(instance.address,))
    world.sweep(node_identity="address")
    world.store(replace(world.node(node), addresses=("192.0.2.1",)))
    world.tag_cluster(roles="if:host-prefix=board- runner")
    world.sweep(node_identity="address")
    assert (world.roles(node), world.taints(node)) == ({"gpu"}, {"dedicated=gpu:NoSchedule"})


def test_a_node_whose_instance_is_unread_or_gone_is_no_host(world):
    world.tag_cluster(roles="if:host-prefix=board- if:host-prefix=ip- runner")
    nodes = [
        board(world, provider_id="i-0aaa"),
        board(world, "ip-10-0-9-9"),
        board(world, "board-1", addresses=("10.0.9.8",)),
    ]
    world.faults["at_addresses"] = raising(Reason.AWS_ERROR)
    world.sweep()
    assert [world.roles(each) for each in nodes] == [set()] * 3


def test_the_brake_covers_hosts(world):
    world.tag_cluster(roles="if:host-prefix=board- runner")
    hosts = [board(world, f"board-{n}") for n in range(2)]
    world.sweep()
    world.tag_cluster(roles=None)
    assert world.sweep().blocked == 2
    world.tag_cluster(approve=f"until:{world.clock().date()} runner")
    world.sweep()
    assert [world.roles(each) for each in hosts] == [set()] * 2


def test_a_misspelled_tag_removes_no_annotation(world):
    world.tag("gpu", annotations="a=1")
    (instance,) = world.serving("gpu")
    world.tag("gpu", {"node_labeler:annotations": "a=1"}, annotations=None)
    world.sweep()
    assert (world.reasons, world.node(instance).annotations["a"]) == ({instance.id: "InvalidTags"}, "1")


def test_wait_ready_labels_at_once_and_completes_the_hook_when_the_node_is_ready(world):
    world.tag("gpu", wait="ready")
    (instance,) = world.joined("gpu", 1, "Pending:Wait", gated=True)
    world.timer.at(40, lambda: world.store(replace(world.node(instance), ready=True)))
    assert [(each.reason, each.hook) for each in world.launch(instance)] == [("Labeled", "continued")]
    assert [(second, name) for second, name, _ in world.calls if name in {"patch", "proceed"}] == [
        (0, "patch"),
        (40, "proceed"),
    ]


def test_a_node_that_never_gets_ready_is_left_to_an_abandon_hooks_timeout(world):
    world.default_results["gpu"] = "ABANDON"
    world.tag("gpu", wait="ready")
    (instance,), (serving,) = world.joined("gpu", 1, "Pending:Wait"), world.joined("gpu")
    assert [(each.reason, each.hook) for each in world.launch(instance)] == [("NodeNotReady", "waiting")]
    world.sweep()
    assert (world.reasons, world.called("hold", "proceed")) == (
        {instance.id: "NodeNotReady", serving.id: "Labeled"},
        [],
    )


def test_a_write_is_reported_though_the_watch_fails_while_the_node_is_not_ready(world):
    world.tag("gpu", wait="ready")
    (instance,) = world.joined("gpu", 1, "Pending:Wait")
    world.timer.at(5, lambda: world.tell(Failure(Reason.FORBIDDEN, "The watch was refused.")))
    (outcome,) = world.launch(instance)
    assert (outcome.reason, outcome.node, len(outcome.changes)) == ("Forbidden", instance.dns_name, 2)
    assert "set taint dedicated=gpu:NoSchedule" in outcome.message
