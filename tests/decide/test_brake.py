"""Which losses wait for approval, and what goes on meanwhile. No server runs."""

from dataclasses import replace

import pytest

from node_labeler.reasons import Failure, Reason
from spellings import ROLE

TAINT = "dedicated=gpu:NoSchedule"


@pytest.mark.parametrize(
    ("limit", "nodes", "waits"), [(None, 30, False), (0, 1, True), (1, 1, False), (1, 2, True), (3, 3, False)]
)
def test_only_a_loss_on_more_nodes_than_the_limit_waits(world, limit, nodes, waits):
    instances = world.serving("gpu", nodes)
    world.tag("gpu", roles=None)
    totals = world.sweep(max_removals=limit)
    assert [world.roles(each) for each in instances] == [{"gpu"} if waits else set()] * nodes
    assert (totals.completed, totals.blocked) == (True, nodes * waits)
    assert totals.losses == ({} if waits else {f"label {ROLE}gpu": nodes})


@pytest.mark.parametrize(
    "edit",
    [
        {"roles": "other"},
        {"roles": "gpu=1"},
        {"taints": "dedicated=other:NoSchedule"},
        {"taints": "dedicated=gpu:PreferNoSchedule"},
        {"taints": None, "roles": "gpu more", "labels": "team=ml"},
    ],
    ids=str,
)
def test_a_node_that_waits_gets_no_part_of_the_edit(world, edit):
    world.serving("gpu", 2)
    world.tag("gpu", **edit)
    world.sweep(max_removals=1)
    assert (set(world.reasons.values()), world.called("patch")) == ({"NeedsApproval"}, [])


def test_an_edit_that_only_adds_never_waits(world):
    instances = world.serving("gpu", 3)
    world.tag("gpu", roles="gpu more", labels="team=ml")
    assert world.sweep(max_removals=0).blocked == 0
    assert [world.roles(each) for each in instances] == [{"gpu", "more"}] * 3


def test_one_key_is_counted_across_groups_and_different_keys_are_counted_apart(world):
    world.group("twin", roles="gpu")
    world.group("web", roles="web")
    gpu, twin, web = (world.serving(name)[0] for name in world.tags)
    for name in world.tags:
        world.tag(name, roles="other")
    world.sweep(max_removals=1)
    assert world.reasons == {gpu.id: "NeedsApproval", twin.id: "NeedsApproval", web.id: "Labeled"}


def test_an_erased_key_is_put_back_while_the_edit_waits(world):
    instance, _ = world.serving("gpu", 2)
    world.tag("gpu", roles="other")
    world.edit(instance, remove_taints=[TAINT])
    world.sweep(max_removals=1)
    assert (world.roles(instance), world.taints(instance)) == ({"gpu"}, {TAINT})
    assert world.reasons[instance.id] == "NeedsApproval"


def test_new_nodes_get_the_tags_as_they_stand_while_the_others_wait(world):
    world.serving("gpu", 2)
    world.tag("gpu", roles="other")
    own = {"taints": ["dedicated=old:NoSchedule"]}
    new = world.joined("gpu", 2, "Pending:Wait", **own) + world.joined("gpu", 2, gated=True, **own)
    assert world.sweep(max_removals=1).blocked == 2
    assert [(world.roles(each), world.taints(each)) for each in new] == [({"other"}, {TAINT})] * 4


def test_nodes_with_a_false_provider_id_are_stripped_whatever_the_limit(world):
    liars = world.serving("gpu", 2)
    for each in liars:
        world.store(replace(world.node(each), provider_id="i-0123456789abcdef0", created=world.clock()))
    world.sweep(max_removals=0)
    assert [(world.roles(each), world.taints(each)) for each in liars] == [(set(), {TAINT})] * 2


def test_an_ordinary_label_waits_alone(world):
    world.tag("gpu", labels="team=ml")
    instance, _ = world.serving("gpu", 2)
    world.tag("gpu", labels="tier=1", roles="gpu more")
    assert world.sweep(max_removals=1).blocked == 2
    assert world.labels(instance) == {ROLE + "gpu": "", ROLE + "more": "", "team": "ml", "tier": "1"}
    world.tag("gpu", approve="team")
    assert (world.sweep(max_removals=1).blocked, "team" in world.labels(instance)) == (0, False)


def tag_instance(world, instance, **ours):
    tags = {f"node-labeler:{kind}": value for kind, value in ours.items()}
    world.machines[instance.id] = replace(instance, tags=instance.tags | tags)


def test_a_key_from_an_untrusted_instance_tag_waits_alone(world):
    instances = world.serving("gpu", 2)
    for each in instances:
        tag_instance(world, each, facts="group")
    world.sweep(trust_instance_tags=False)
    for each in instances:
        tag_instance(world, each)
    world.tag("gpu", roles="other", approve="gpu")
    assert world.sweep(trust_instance_tags=False, max_removals=1).blocked == 2
    assert [world.roles(each) for each in instances] == [{"other"}] * 2


@pytest.mark.parametrize("trusted", [True, False])
def test_an_instances_own_approval_counts_only_if_its_tags_are_trusted(world, trusted):
    approver, other = world.serving("gpu", 2)
    tag_instance(world, approver, approve="dedicated")
    world.tag("gpu", taints=None)
    world.sweep(max_removals=0, trust_instance_tags=trusted)
    assert (world.taints(approver), world.taints(other)) == (set() if trusted else {TAINT}, {TAINT})


@pytest.mark.parametrize(
    "approval", ["gpu dedicated", f"{ROLE}gpu,dedicated", "['gpu', 'dedicated', 'spare']"]
)
def test_the_approve_tag_names_a_role_by_its_name_or_its_key(world, approval):
    instances = world.serving("gpu", 2)
    world.tag("gpu", roles=None, taints=None, approve=approval)
    world.sweep(max_removals=0)
    assert [(world.node(each).labels, world.taints(each)) for each in instances] == [({}, set())] * 2


@pytest.mark.parametrize("approval", ["", "gpu", "dedicated", "*", "all", "true", "[", "{}", "GPU DEDICATED"])
def test_an_approval_that_leaves_a_key_out_removes_nothing_and_stops_no_launch(world, approval):
    world.serving("gpu", 2)
    world.tag("gpu", roles="other", taints=None, approve=approval)
    (new,) = world.joined("gpu", 1, "Pending:Wait")
    assert world.sweep(max_removals=1).blocked == 2
    assert (world.called("patch"), world.states[new.id]) == ([new.dns_name], "InService")


def test_one_groups_approval_does_not_cover_another(world):
    world.group("twin", roles="gpu")
    world.serving("gpu", 2)
    twins = world.serving("twin", 2)
    world.tag("gpu", roles=None, approve="gpu")
    world.tag("twin", roles=None)
    assert world.sweep(max_removals=1).blocked == 2
    assert [world.roles(each) for each in twins] == [{"gpu"}] * 2


def test_the_message_gives_the_count_and_both_ways_to_approve(world):
    world.serving("gpu", 3)
    world.tag("gpu", roles=None, taints=None)
    world.sweep(max_removals=1)
    (message,) = {outcome.message for outcome in world.outcomes}
    assert "and the taint dedicated. MaxRemovals is 1" in message
    assert "`node-labeler apply --cluster prod --group=gpu`" in message
    assert "`node-labeler:approve=dedicated gpu until:2026-06-08`" in message


def test_restoring_the_tags_ends_the_wait_with_no_write(world):
    world.serving("gpu", 2)
    world.tag("gpu", roles=None)
    assert world.sweep(max_removals=1).blocked == 2
    world.tag("gpu", roles="gpu")
    assert (world.sweep(max_removals=1).blocked, world.outcomes, world.called("patch")) == (0, [], [])


def test_a_wide_loss_does_not_leak_through_while_ec2_fails_in_part(world, monkeypatch):
    monkeypatch.setattr("node_labeler.flow.read.FILTER_VALUES", 1)
    shown, *_ = world.serving("gpu", 3)

    def fail(ids, _):
        if shown.id not in ids:
            raise Failure(Reason.AWS_ERROR, "EC2 is down.")

    world.faults["instances"] = fail
    world.tag("gpu", roles=None)
    world.sweep(max_removals=1)
    assert (world.reasons[shown.id], world.called("patch")) == ("NeedsApproval", [])


def test_a_retry_after_a_conflict_takes_no_loss_that_was_not_counted(world):
    (instance,) = world.serving("gpu")
    world.tag("gpu", roles="gpu more", labels="team=ml")

    def rival(*_):
        del world.faults["patch"]
        world.edit(instance, {"team": "theirs"})

    world.faults["patch"] = rival
    world.sweep(max_removals=0)
    assert (world.labels(instance)["team"], world.roles(instance)) == ("theirs", {"gpu", "more"})


@pytest.mark.parametrize("gated", [True, False])
def test_a_first_labelling_is_never_a_loss(world, gated):
    (instance,) = world.joined("gpu", 1, "Pending:Wait", gated, taints=["dedicated=old:NoSchedule"])
    world.launch(instance, max_removals=0)
    assert (world.taints(instance), world.states[instance.id]) == ({TAINT}, "InService")
    assert world.called("hold") == []


def test_launch_leaves_a_loss_on_a_serving_node_to_the_sweep(world):
    (instance,) = world.serving("gpu")
    world.tag("gpu", roles="other")
    (outcome,) = world.launch(instance, max_removals=5)
    assert (outcome.reason, world.roles(instance)) == ("NeedsApproval", {"gpu"})
    world.sweep(max_removals=5)
    assert world.roles(instance) == {"other"}


def test_launch_may_correct_its_own_write(world):
    instance = world.start("gpu")
    world.timer.at(20, lambda: world.tag("gpu", roles="other"))
    world.timer.at(60, lambda: world.register(instance))
    world.launch(instance, max_removals=0)
    assert len(world.called("patch")) == 2
    assert (world.roles(instance), world.states[instance.id]) == ({"other"}, "InService")


def test_a_found_taint_that_someone_erases_is_put_back_while_a_loss_waits_and_still_outlives_its_tag(world):
    taint = "dedicated=gpu:NoSchedule"
    instance, _ = world.serving("gpu", 2, taints=[taint])
    world.tag("gpu", roles=None)
    world.edit(instance, remove_taints=[taint])
    world.sweep(max_removals=1)
    assert (world.roles(instance), world.taints(instance)) == ({"gpu"}, {taint})
    world.tag("gpu", taints=None)
    world.sweep()
    assert world.taints(instance) == {taint}


def test_losses_that_kubelets_forge_do_not_count_against_a_real_one(world):
    world.group("web", roles="web")
    (real,) = world.serving("gpu")
    world.serving("web", 2, taints=["dedicated=mine:NoSchedule"])
    world.tag("web", taints="dedicated=web:NoSchedule")
    world.tag("gpu", taints=None)
    assert world.sweep(max_removals=1).blocked == 2
    assert world.taints(real) == set()
