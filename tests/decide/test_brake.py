"""Which losses wait for approval, and what goes on meanwhile. No server runs."""

from dataclasses import replace

import pytest

from spellings import ROLE

TAINT = "dedicated=gpu:NoSchedule"


@pytest.mark.parametrize(("unlimited", "nodes"), [(True, 30), (False, 1), (False, 30)])
def test_every_loss_waits_unless_the_stack_approves_them_all(world, unlimited, nodes):
    instances = world.serving("gpu", nodes)
    world.tag("gpu", roles=None)
    totals = world.sweep(approves_every_loss=unlimited)
    assert [world.roles(each) for each in instances] == [set() if unlimited else {"gpu"}] * nodes
    assert (totals.completed, totals.blocked) == (True, 0 if unlimited else nodes)
    assert totals.losses == ({f"label {ROLE}gpu": nodes} if unlimited else {})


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
    world.sweep()
    assert (set(world.reasons.values()), world.called("patch")) == ({"NeedsApproval"}, [])


def test_an_edit_that_only_adds_never_waits(world):
    instances = world.serving("gpu", 3)
    world.tag("gpu", roles="gpu more", labels="team=ml")
    assert world.sweep().blocked == 0
    assert [world.roles(each) for each in instances] == [{"gpu", "more"}] * 3


def test_an_erased_key_is_put_back_while_the_edit_waits(world):
    instance, _ = world.serving("gpu", 2)
    world.tag("gpu", roles="other")
    world.edit(instance, remove_taints=[TAINT])
    world.sweep()
    assert (world.roles(instance), world.taints(instance)) == ({"gpu"}, {TAINT})
    assert world.reasons[instance.id] == "NeedsApproval"


def test_new_nodes_get_the_tags_as_they_stand_while_the_others_wait(world):
    world.serving("gpu", 2)
    world.tag("gpu", roles="other")
    own = {"taints": ["dedicated=old:NoSchedule"]}
    new = world.joined("gpu", 2, "Pending:Wait", **own) + world.joined("gpu", 2, gated=True, **own)
    assert world.sweep().blocked == 2
    assert [(world.roles(each), world.taints(each)) for each in new] == [({"other"}, {TAINT})] * 4


def test_nodes_with_a_false_provider_id_are_stripped_with_no_approval(world):
    liars = world.serving("gpu", 2)
    for each in liars:
        world.store(replace(world.node(each), provider_id="i-0123456789abcdef0", created=world.clock()))
    world.sweep()
    assert [(world.roles(each), world.taints(each)) for each in liars] == [(set(), {TAINT})] * 2


def test_while_an_ordinary_label_waits_the_node_gains_nothing(world):
    world.tag("gpu", labels="team=ml")
    instance, _ = world.serving("gpu", 2)
    world.tag("gpu", labels="tier=1", roles="gpu more", annotations="owner=ml")
    assert (world.sweep().blocked, world.called("patch")) == (2, [])
    world.approve("gpu", "team")
    assert world.sweep().blocked == 0
    assert world.labels(instance) == {ROLE + "gpu": "", ROLE + "more": "", "tier": "1"}


def test_an_approved_labels_old_value_goes_at_once_and_all_else_waits(world):
    world.tag("gpu", labels="team=a tier=1")
    (instance,) = world.serving("gpu")
    world.tag("gpu", roles=None, labels="team=b tier=2", taints=None)
    world.approve("gpu", "gpu team=a dedicated")
    for _ in range(2):
        assert world.sweep().blocked == 1
        assert (world.labels(instance), world.taints(instance)) == ({"tier": "1"}, {TAINT})
    world.approve("gpu", "tier=1 dedicated")
    world.sweep()
    assert (world.labels(instance), world.taints(instance)) == ({"team": "b", "tier": "2"}, set())


def test_a_key_from_an_untrusted_instance_tag_does_not_keep_a_revoked_role(world):
    (instance,) = world.serving("gpu")
    world.tag_instance(instance, facts="group")
    world.sweep(trust_instance_tags=False)
    world.tag_instance(instance, facts=None)
    world.tag("gpu", roles="other")
    world.approve("gpu", "gpu")
    assert world.sweep(trust_instance_tags=False).blocked == 1
    assert world.roles(instance) == set()


@pytest.mark.parametrize("trusted", [True, False])
def test_an_instance_cannot_approve_its_own_loss(world, trusted):
    (instance,) = world.serving("gpu")
    world.tag_instance(instance, approve="dedicated until:2027-01-05")
    world.tag("gpu", taints=None)
    world.sweep(trust_instance_tags=trusted)
    assert world.taints(instance) == {TAINT}
    assert "'node-labeler:approve': ignored" in world.outcomes[0].warnings[0]


@pytest.mark.parametrize(
    "approval",
    [
        "gpu dedicated until:2027-01-05",
        f"until:2027-01-05,{ROLE}gpu,dedicated",
        "['gpu', 'dedicated', 'spare', 'until:2027-01-05']",
        f"until:2027-01-05 dedicated=gpu:NO_SCHEDULE {ROLE}gpu=",
    ],
)
def test_the_approve_tag_names_a_role_by_its_name_its_key_or_in_full(world, approval):
    instances = world.serving("gpu", 2)
    world.tag("gpu", roles=None, taints=None, approve=approval)
    world.sweep()
    assert [(world.node(each).labels, world.taints(each)) for each in instances] == [({}, set())] * 2


@pytest.mark.parametrize(
    "approval", ["", "dedicated", "*", "all", "true", "[", "{}", "GPU DEDICATED", "gpu=", f"{ROLE}gpu=1"]
)
def test_an_approval_that_leaves_a_key_out_removes_nothing_and_stops_no_launch(world, approval):
    world.serving("gpu", 2)
    world.tag("gpu", roles="other", taints=None)
    world.approve("gpu", approval)
    (new,) = world.joined("gpu", 1, "Pending:Wait")
    assert world.sweep().blocked == 2
    assert (world.called("patch"), world.states[new.id]) == ([new.dns_name], "InService")


def test_one_groups_approval_does_not_cover_another(world):
    world.group("twin", roles="gpu")
    world.serving("gpu", 2)
    twins = world.serving("twin", 2)
    world.tag("gpu", roles=None, approve="gpu until:2027-01-05")
    world.tag("twin", roles=None)
    assert world.sweep().blocked == 2
    assert [world.roles(each) for each in twins] == [{"gpu"}] * 2


def test_the_message_gives_both_ways_to_approve(world):
    world.serving("gpu", 3)
    world.tag("gpu", roles=None, taints=None)
    world.sweep()
    (message,) = {outcome.message for outcome in world.outcomes}
    assert "and the taint dedicated, so this waits for approval" in message
    assert "`node-labeler apply --cluster prod --group=gpu`" in message
    assert f"`node-labeler:approve=until:2026-06-08 {TAINT} {ROLE}gpu=`" in message


def test_restoring_the_tags_ends_the_wait_with_no_write(world):
    world.serving("gpu", 2)
    world.tag("gpu", roles=None)
    assert world.sweep().blocked == 2
    world.tag("gpu", roles="gpu")
    assert (world.sweep().blocked, world.outcomes, world.called("patch")) == (0, [], [])


def test_a_retry_after_a_conflict_takes_no_loss_that_is_not_approved(world):
    (instance,) = world.serving("gpu")
    world.tag("gpu", roles="gpu more", labels="team=ml")

    def rival(*_):
        del world.faults["patch"]
        world.edit(instance, {"team": "theirs"})

    world.faults["patch"] = rival
    world.sweep()
    assert (world.labels(instance)["team"], world.roles(instance)) == ("theirs", {"gpu"})


@pytest.mark.parametrize("gated", [True, False])
def test_a_first_labelling_is_never_a_loss(world, gated):
    (instance,) = world.joined("gpu", 1, "Pending:Wait", gated, taints=["dedicated=old:NoSchedule"])
    world.launch(instance)
    assert (world.taints(instance), world.states[instance.id]) == ({TAINT}, "InService")
    assert world.called("hold") == []


def test_a_late_duplicate_event_takes_nothing_from_a_serving_node(world):
    (instance,) = world.serving("gpu")
    world.tag("gpu", roles="other")
    (outcome,) = world.launch(instance)
    assert (outcome.reason, world.roles(instance)) == ("NeedsApproval", {"gpu"})


def test_launch_may_correct_its_own_write(world):
    instance = world.start("gpu")
    world.timer.at(20, lambda: world.tag("gpu", roles="other"))
    world.timer.at(60, lambda: world.register(instance))
    world.launch(instance)
    assert len(world.called("patch")) == 2
    assert (world.roles(instance), world.states[instance.id]) == ({"other"}, "InService")


def test_a_found_taint_that_someone_erases_is_put_back_while_a_loss_waits_and_still_outlives_its_tag(world):
    taint = "dedicated=gpu:NoSchedule"
    instance, _ = world.serving("gpu", 2, taints=[taint])
    world.tag("gpu", roles=None)
    world.edit(instance, remove_taints=[taint])
    world.sweep()
    assert (world.roles(instance), world.taints(instance)) == ({"gpu"}, {taint})
    world.tag("gpu", taints=None)
    world.approve("gpu", "gpu dedicated")
    world.sweep()
    assert world.taints(instance) == {taint}


def test_an_offer_neither_replaces_nor_prolongs_another_approval(world):
    world.serving("gpu")
    world.tag_cluster(approve="until:2026-06-02 other if:pool=web")
    world.tag("gpu", roles=None)
    world.sweep()
    assert f"`node-labeler:approve:2=until:2026-06-08 {ROLE}gpu=`" in world.outcomes[0].message
