"""The brake spares new Nodes, and nothing but an approval gets a serving Node past it. No server runs."""

import pytest

from node_labeler.reasons import Reason
from simulation import raising
from spellings import GATE, LEDGER, PAUSE

TAINT = "dedicated=gpu:NoSchedule"


def pools(world, number, **tags):
    """Pools of one serving Node each, under these tags of the cluster."""
    world.tag_cluster(**tags)
    for n in range(number):
        world.group(f"pool{n}")
    instances = [world.joined(f"pool{n}")[0] for n in range(number)]
    world.sweep()
    world.timer.sleep(300)
    return instances


@pytest.mark.parametrize("effect", ["NoSchedule", "NoExecute"])
def test_a_taint_for_every_node_waits_on_serving_nodes(world, effect):
    serving = pools(world, 2, roles="@pool")
    world.tag_cluster(**{"taints:gpu": f"dedicated=gpu:{effect}"})
    (new,) = world.joined("pool0", gated=True)
    assert world.sweep().blocked == 2
    assert (world.called("patch"), world.taints(new)) == ([new.dns_name], {f"dedicated=gpu:{effect}"})
    assert (
        "The Node would get the taint dedicated from a cluster tag with no if:" in world.outcomes[-1].message
    )
    world.tag_cluster(approve=f"until:2027-01-05 dedicated=gpu:{effect}")
    world.sweep()
    assert list(map(world.taints, serving)) == [{TAINT}] * 2


@pytest.mark.parametrize("value", [f"{TAINT} unless:pool=x", f"if:pool=pool0 {TAINT}", "t:PreferNoSchedule"])
def test_any_other_new_taint_goes_on_unasked(world, value):
    (instance,) = pools(world, 1, roles="@pool")
    world.tag_cluster(taints=value)
    assert (world.sweep().blocked, len(world.taints(instance))) == (0, 1)


@pytest.mark.parametrize("effect", ["NoSchedule", "NoExecute"])
def test_a_taint_for_every_node_that_someone_erased_is_put_back_unasked(world, effect):
    (instance,) = pools(world, 1, taints=f"t:{effect}")
    world.edit(instance, remove_taints=[f"t:{effect}"])
    world.sweep()
    assert world.taints(instance) == {"t:NoSchedule"}


def test_pausing_one_of_two_braked_nodes_does_not_free_the_other(world):
    paused, other = world.serving("gpu", 2)
    world.tags["gpu"].clear()
    world.edit(paused, {PAUSE: "paused"})
    world.sweep()
    assert (world.reasons, world.called("patch")) == ({paused.id: "Paused", other.id: "NeedsApproval"}, [])


def test_neither_a_termination_nor_an_edit_in_slices_takes_anything(world):
    gone, _ = world.serving("gpu", 2)
    for n in range(6):
        world.group(f"web{n}", roles="web")
        world.serving(f"web{n}")
    world.tag("gpu", roles=None)
    del world.machines[gone.id], world.states[gone.id], world.cluster[gone.dns_name]
    for n in range(6):
        world.tag(f"web{n}", roles=None)
        assert (world.sweep().blocked, world.called("patch")) == (n + 2, [])


def test_new_nodes_with_no_hook_get_the_tags_value_of_a_label(world):
    world.tag("gpu", labels="tier=gold")
    instances = world.joined("gpu", 2, labels={"tier": "default"})
    assert world.sweep().blocked == 0
    assert [world.labels(each)["tier"] for each in instances] == ["gold"] * 2


@pytest.mark.parametrize("edit", [{}, {"node_labeler:taints": TAINT}], ids=["deleted", "misspelled"])
def test_the_gate_on_a_labelled_node_goes_and_the_loss_waits(world, edit):
    instances = world.serving("gpu", 3)
    world.tag("gpu", edit, taints=None)
    for each in instances:
        world.edit(each, add_taints=[GATE])
    assert world.sweep().blocked == 3
    assert list(map(world.taints, instances)) == [{TAINT}] * 3


def test_a_node_that_has_only_ordinary_labels_is_serving_too_until_no_tag_asks_for_anything(world):
    world.group("web", labels="team=web")
    (instance,) = world.joined("web")
    world.sweep()
    world.tag("web", labels="team=other")
    world.edit(instance, annotations={LEDGER: None}, add_taints=[GATE])
    world.sweep()
    assert (world.labels(instance), world.taints(instance)) == ({"team": "web"}, set())
    world.tag("web", labels=None)
    world.sweep()
    assert world.node(instance).labels == {"team": "web"}


@pytest.mark.parametrize("late", ["gated through an outage", "registered again"])
def test_a_standing_taint_needs_no_approval_on_a_new_node(world, late):
    world.tag_cluster(**{"taints:all": "all:NoSchedule"})
    instance = world.start("gpu", "InService", age=0 if "outage" in late else 86400)
    world.register(instance, gated="outage" in late)
    world.timer.sleep(3600 if "outage" in late else 0)
    world.sweep()
    assert (world.reasons, world.taints(instance)) == ({instance.id: "Labeled"}, {TAINT, "all:NoSchedule"})


@pytest.mark.parametrize(
    ("state", "minutes", "effect"),
    [("InService", 60, "NoSchedule"), ("InService", 14, "NoExecute"), ("Pending:Wait", 60, "NoExecute")],
)
def test_the_gate_allows_noexecute_only_on_a_young_node_or_one_that_waits_on_our_hook(
    world, state, minutes, effect
):
    (instance,) = world.joined("gpu", 1, state, gated=True)
    world.timer.sleep(60 * minutes)
    world.tag("gpu", taints="t:NoExecute")
    world.sweep()
    assert world.taints(instance) == {f"t:{effect}"}


def test_a_late_duplicate_event_does_not_allow_noexecute(world):
    (instance,) = world.joined("gpu", gated=True)
    world.timer.sleep(3600)
    world.tag("gpu", taints="t:NoExecute")
    assert [each.reason for each in world.launch(instance)] == ["NeedsEviction"]


def test_a_new_value_for_a_found_taint_holds_up_the_whole_edit(world):
    world.serving("gpu", 2, taints=[TAINT])
    world.tag("gpu", roles="gpu pci", taints="dedicated=pci:NoSchedule")
    assert (world.sweep().blocked, world.called("patch")) == (2, [])


@pytest.mark.parametrize("gated", [True, False])
@pytest.mark.parametrize("source", ["cluster", "node group"])
def test_a_warm_function_gives_a_renamed_role(world, source, gated):
    def rename(role):
        tags = {"roles": role}
        world.tag_cluster(**tags) if source == "cluster" else world.manage("web", **tags)

    world.group("web")
    rename("old")
    world.launch(*world.joined("web", 1, "Pending:Wait"))
    rename("new")
    world.timer.sleep(30)
    instances = world.joined("web", 2, "Pending:Wait", gated)
    world.launch(*instances)
    assert [(world.roles(each), world.states[each.id]) for each in instances] == [({"new"}, "InService")] * 2


def test_a_labelled_node_that_still_waits_on_our_hook_may_lose_a_key(world):
    world.tag("gpu", wait="ready")
    instances = world.joined("gpu", 2, "Pending:Wait")
    world.sweep()
    world.tag("gpu", roles="other", wait=None)
    assert world.sweep().blocked == 0
    assert [(world.roles(each), world.states[each.id]) for each in instances] == [
        ({"other"}, "InService")
    ] * 2


def test_blocked_nodes_that_cannot_be_seen_give_no_count_unless_it_is_above_0(world):
    world.manage("gpu")
    world.group("web", roles="web")
    world.serving("gpu", 3), world.serving("web", 2)
    world.tag("gpu", roles=None)
    world.faults["node_group"] = raising(Reason.AWS_ERROR)
    assert world.sweep().blocked is None
    world.tag("web", roles=None)
    assert world.sweep().blocked == 2


@pytest.mark.parametrize(
    ("until", "approves", "warns"),
    [
        ("until:2026-06-01", True, False),
        ("UNTIL : '2027-01-05'", True, False),
        ("until:2026-05-31", False, False),
        ("until=2026-05-31", False, False),
        ("until:2027-01-05 until:2026-05-31", False, False),
        *((text, False, True) for text in ("", "untill:2027-01-05", "until 2027-01-05")),
        *((f"until:{day}", False, True) for day in ("", "2027-13-01", "5/1/2027", "20270105", "soon")),
    ],
)
def test_an_approval_holds_to_the_end_of_its_last_day(world, until, approves, warns):
    (instance,) = world.serving("gpu")
    world.tag("gpu", roles=None, approve=f"gpu {until}")
    (new,) = world.joined("gpu", 1, "Pending:Wait")
    world.sweep()
    assert (world.roles(instance), world.states[new.id]) == (set() if approves else {"gpu"}, "InService")
    assert any("approves nothing" in each for o in world.outcomes for each in o.warnings) == warns


@pytest.mark.parametrize("spent", ["other until:2026-01-01", "other", "other until:soon"])
def test_an_approval_that_approves_nothing_does_not_hide_the_clusters(world, spent):
    (instance,) = world.serving("gpu")
    world.tag("gpu", roles=None, approve=spent)
    world.tag_cluster(approve="gpu until:2027-01-05")
    world.sweep()
    assert world.roles(instance) == set()


def test_a_first_labelling_from_old_tags_is_taken_back_if_a_taint_is_now_mistyped(world):
    world.group("web", timeout=0, roles="web")
    instance = world.start("web", "InService")
    world.timer.at(5, lambda: world.tag_instance(instance, taints="dedicated=web:NoSchedul"))
    world.timer.at(30, lambda: world.register(instance))
    world.watch(instance)
    world.sweep()
    assert (world.node(instance).labels, world.taints(instance)) == ({}, {GATE})
    world.tag_instance(instance, taints="dedicated=web:NoSchedule")
    world.sweep()
    assert (world.roles(instance), world.taints(instance)) == ({"web"}, {"dedicated=web:NoSchedule"})


def test_a_first_labelling_is_corrected_even_if_the_last_tag_went_while_the_node_booted(world):
    world.group("web", timeout=0, roles="web")
    instance = world.start("web", "InService")
    world.timer.at(5, lambda: world.tag("web", roles=None))
    world.timer.at(30, lambda: world.register(instance))
    world.watch(instance)
    assert (len(world.called("patch")), world.node(instance).labels) == (2, {})
