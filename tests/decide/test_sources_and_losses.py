"""How a key's source decides whether it is ours, and whether its loss waits."""

from dataclasses import replace

from builders import NODE, NOW, plan_for, policy
from node_labeler.model import Entry, Node, Slot
from node_labeler.own_keys import is_marked_as_host, marker
from node_labeler_cli.sandbox.cluster import GATE_TAINT
from spellings import LEDGER, ledger

TAINT = "dedicated=gpu:NoSchedule"


def test_a_loss_waits_while_another_tools_hook_is_open(world):
    (instance,) = world.serving("gpu")
    world.states[instance.id] = "Pending:Wait"
    world.hold = world.proceed = lambda action, deadline: False
    world.tag("gpu", roles=None)
    world.sweep()
    assert (world.roles(instance), world.reasons) == ({"gpu"}, {instance.id: "NeedsApproval"})


def test_a_hosts_loss_waits_too(world):
    for name in "ab":
        world.store(Node(name, NOW, uid=name))
        world.tag_cluster(**{f"roles:{name}": f"if:host={name} {name}"})
    world.sweep()
    world.tag_cluster(**{"roles:a": None, "roles:b": None})
    totals = world.sweep()
    assert (totals.blocked, world.called("patch")) == (2, [])


def test_a_host_whose_only_key_was_found_is_still_marked_as_a_host(world):
    world.store(Node("a", NOW, taints=(Entry("dedicated", "gpu", "NoSchedule"),)))
    world.tag_cluster(taints=f"if:host=a {TAINT}")
    world.sweep()
    assert is_marked_as_host(world.cluster["a"])


def test_putting_back_a_taint_for_every_node_raises_no_alarm(world):
    (instance,) = world.serving("gpu")
    world.tag_cluster(**{"taints:all": "all:NoSchedule"}, approve="all until:2027-01-05")
    world.sweep()
    world.tag_cluster(approve=None)
    world.edit(instance, remove_taints=["all:NoSchedule"])
    totals = world.sweep()
    assert (world.taints(instance), totals.blocked) == ({TAINT, "all:NoSchedule"}, 0)


def test_an_untrusted_tag_that_would_overwrite_a_label_keeps_no_revoked_role(world):
    (instance,) = world.serving("gpu")
    world.edit(instance, {"node-restriction.kubernetes.io/group": "other"})
    world.machines[instance.id] = replace(instance, tags={**instance.tags, "node-labeler:facts": "group"})
    world.tag("gpu", roles=None, approve="gpu until:2027-01-05")
    world.sweep(trust_instance_tags=False)
    assert (world.roles(instance), world.reasons) == (set(), {instance.id: "NeedsApproval"})


def test_a_misspelled_key_does_not_hand_a_taint_to_the_clusters_value(world):
    (instance,) = world.serving("gpu")
    world.tag_cluster(**{"taints:all": "dedicated=all:NoSchedule"})
    world.tag("gpu", {"node_labeler:taints": TAINT}, taints=None)
    world.sweep()
    assert (world.taints(instance), world.reasons) == ({TAINT}, {instance.id: "InvalidTags"})


def test_a_found_taint_is_not_overwritten_by_a_stand_in(world):
    (instance,) = world.serving("gpu", taints=[TAINT])
    world.tag("gpu", taints="dedicated=other:NoExecute")
    world.sweep()
    assert (world.taints(instance), world.reasons) == ({TAINT}, {instance.id: "NeedsEviction"})


def test_a_role_lands_if_someone_elses_taint_already_stands_in_with_the_right_value(world):
    (instance,) = world.serving("gpu", taints=["more=1:NoSchedule"])
    world.tag("gpu", roles="gpu more", taints=f"{TAINT} more=1:NoExecute")
    world.sweep()
    assert (world.roles(instance), world.reasons) == ({"gpu", "more"}, {instance.id: "NeedsEviction"})


def test_a_node_groups_own_value_does_not_replace_ours_when_a_serving_node_is_gated(world):
    world.tag("gpu", labels="team=ml")
    (instance,) = world.serving("gpu")
    world.manage("gpu", Entry("team", "theirs"))
    world.edit(instance, add_taints=[GATE_TAINT])
    world.sweep()
    assert (world.labels(instance)["team"], world.taints(instance)) == ("ml", {TAINT})


def test_a_ledger_that_names_a_group_does_not_keep_a_kubelets_own_value(world):
    (instance,) = world.joined(None, labels={"team": "mine"}, annotations={LEDGER: ledger("team")})
    world.tag_cluster(labels="team=all", approve="team until:2027-01-05")
    world.timer.sleep(300)
    world.sweep()
    assert world.labels(instance) == {"team": "all"}


def test_a_marker_is_believed_before_the_ledger():
    labels = {"team": "ml", marker(Slot.label("team")): "group"}
    node = replace(NODE, labels=labels, annotations={LEDGER: ledger("team", source="instance")})
    assert not plan_for(node, policy({"node-labeler:labels": "team=ml"})).writes
