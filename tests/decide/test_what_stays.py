"""Typos, keys that were there before, and ledgers that cannot be believed. No server runs."""

import json

import pytest

from node_labeler.model import Slot
from node_labeler.own_keys import marker
from spellings import CA, LEDGER, ROLE, ledger

TAINT = "dedicated=gpu:NoSchedule"


@pytest.mark.parametrize(
    "typo",
    [
        "node_labeler:{}",
        "node-labeller:{}",
        "node-labeler/{}",
        "nodelabeler:{}",
        "node-labler:{}",
        "Node_Labeler.{}",
        "node-labeler-{}",
        "node-labeler:{}s",
    ],
)
@pytest.mark.parametrize("kind", ["roles", "labels", "taints"])
def test_a_misspelled_key_removes_nothing(world, typo, kind):
    world.tag("gpu", labels="team=ml")
    (instance,) = world.serving("gpu")
    world.tag("gpu", {typo.format(kind): world.tags["gpu"][f"node-labeler:{kind}"]}, **{kind: None})
    assert world.sweep().blocked == 1
    assert (world.reasons, world.called("patch")) == ({instance.id: "InvalidTags"}, [])


def test_a_misspelled_key_beside_the_right_one_is_only_a_warning(world):
    (instance,) = world.serving("gpu")
    world.tag("gpu", {"node_labeler:roles": "gpu"}, roles="other", approve="gpu until:2027-01-05")
    world.sweep()
    (outcome,) = world.outcomes
    assert (outcome.reason, len(outcome.warnings), world.roles(instance)) == ("Labeled", 1, {"other"})


@pytest.mark.parametrize("on_instance", [True, False])
def test_a_misspelled_key_holds_up_an_approved_taint_but_never_an_approved_label(world, on_instance):
    (instance,) = world.serving("gpu")
    typo = {"node-labeller:wait": "ready"}
    world.tag_instance(instance, typo) if on_instance else world.tag("gpu", typo)
    world.tag("gpu", roles=None, taints=None, approve="gpu dedicated until:2027-01-05")
    world.sweep()
    assert (world.roles(instance), world.taints(instance)) == (set(), {TAINT})
    assert world.reasons == {instance.id: "InvalidTags"}


@pytest.mark.parametrize(
    "edit",
    [
        {CA + "taint/dedicated": "gpu"},
        {CA + "taint/dedicated": "g p u!:NoSchedule"},
        {CA + "taint/dedicated": None, CA + "taints/dedicated": "gpu:NoSchedule"},
        {CA + "label/team": "m/l"},
        {CA + "label/team": "ml:NoSchedule"},
    ],
)
def test_a_malformed_node_template_tag_keeps_what_it_gave_until_it_is_deleted(world, edit):
    world.group("ca")
    world.tag(
        "ca", {CA + "taint/dedicated": "gpu:NoSchedule", CA + "label/team": "ml"}, autoscaler_tags="all"
    )
    (instance,) = world.serving("ca")
    world.tag("ca", edit)
    world.sweep()
    assert (world.labels(instance), world.taints(instance)) == ({"team": "ml"}, {TAINT})
    assert world.reasons.get(instance.id) != "NeedsApproval"
    world.tags["ca"].clear()
    world.approve("ca", "team dedicated")
    world.sweep()
    assert (world.node(instance).labels, world.taints(instance)) == ({}, set())


def test_a_node_template_tag_overwrites_only_a_label_that_is_ours(world):
    world.tag("gpu", {CA + "label/team": "ml", CA + "label/topology.example.com/rack": "1"}, roles=None)
    world.tag("gpu", autoscaler_tags="all")
    (ours,), (theirs,) = world.serving("gpu"), world.serving("gpu", labels={"team": "own"})
    world.tag("gpu", {CA + "label/team": "ai"}, approve="team until:2027-01-05")
    world.sweep()
    assert (world.labels(ours), world.labels(theirs)) == ({"team": "ai"}, {"team": "own"})


def test_a_node_template_taint_is_put_back_only_if_it_was_not_found_there(world):
    world.tag("gpu", {CA + "taint/dedicated": "gpu:NoSchedule"}, taints=None, autoscaler_tags="all")
    (given,), (found,) = world.serving("gpu"), world.serving("gpu", taints=[TAINT])
    assert world.node(found).labels[marker(Slot.taint("dedicated", "NoSchedule"))] == "found"
    for each in (given, found):
        world.edit(each, remove_taints=[TAINT])
    world.sweep()
    assert (world.taints(given), world.taints(found)) == ({TAINT}, set())


def test_a_found_role_or_restricted_label_can_still_be_revoked(world):
    restricted = "node-restriction.kubernetes.io/pci"
    world.tag("gpu", labels=f"{restricted}=1 team=ml")
    (instance,) = world.serving("gpu", labels={ROLE + "gpu": "true", restricted: "1", "team": "ml"})
    world.tags["gpu"].clear()
    world.approve("gpu", f"gpu dedicated team {restricted}")
    world.sweep()
    assert world.node(instance).labels == {"team": "ml"}


@pytest.mark.parametrize(("role", "value"), [("gpu", "true"), ("gpu=", ""), ("gpu=1", "1"), ("gpu,gpu=", "")])
def test_only_a_role_with_no_equals_sign_accepts_any_value(world, role, value):
    world.tag("gpu", roles=role)
    (instance,) = world.serving("gpu", labels={ROLE + "gpu": "true"})
    world.sweep()
    assert (world.labels(instance), world.called("patch")) == ({ROLE + "gpu": value}, [])


THEIRS = {ROLE + "theirs": "", "node-restriction.kubernetes.io/pci": "1", "k8s.io/theirs": "1", "own": "1"}
UNBELIEVABLE = {
    "keys that no kubelet can remove": ledger(
        *THEIRS.keys() - {"own"}, marker(Slot.taint("dedicated", "NoSchedule"))
    ),
    "taints": json.dumps({"taints": {"group": ["theirs"]}, "labels": {"group": ["theirs", "dedicated"]}}),
    "an unknown source": ledger("own", source="nobody"),
    "huge": ledger("own", *(f"key{n}" for n in range(20_000))),
    "many keys": ledger(*(f"key{n}" for n in range(5000))),
    "not JSON": "own",
    "cut short": ledger("own")[:-1],
    "nested deeply": "[" * 60_000,
    "a long number": "1" * 60_000,
    "null": "null",
    "a list": '["own"]',
    "a list of labels": '{"labels": ["own"]}',
    "a string of keys": '{"labels": {"group": "own"}}',
    "odd keys": ledger(None, 1, ["own"], {"own": 1}, "", "/", "\ud800", "\x00"),
}


@pytest.mark.parametrize("forged", UNBELIEVABLE)
def test_a_forged_huge_or_malformed_ledger_removes_nothing_and_stops_nothing(world, forged):
    instances = world.serving("gpu", 3, labels=THEIRS, taints=["theirs:NoSchedule"])
    for each in instances[:2]:
        world.edit(each, annotations={LEDGER: UNBELIEVABLE[forged]})
    world.tag("gpu", roles="other", labels="team=ml", approve="gpu until:2027-01-05")
    assert world.sweep().completed
    for each in instances:
        assert world.labels(each) == THEIRS | {ROLE + "other": "", "team": "ml"}
        assert world.taints(each) == {TAINT, "theirs:NoSchedule"}
    world.sweep()
    assert (world.outcomes, world.called("patch")) == ([], [])


def test_the_ledger_keeps_its_spelling_because_nodes_store_it(world):
    world.tag("gpu", labels="tier=1 team=ml")
    (instance,) = world.serving("gpu")
    assert world.node(instance).annotations == {LEDGER: '{"labels":{"group":["team","tier"]}}'}
