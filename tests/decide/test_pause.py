"""A paused Node is never written. No server runs."""

from dataclasses import replace

import pytest

from spellings import CA, PAUSE

PAUSED = {PAUSE: "paused"}
TAINT = "dedicated=gpu:NoSchedule"


def test_a_change_by_hand_stays_until_the_node_is_resumed_and_pages_nobody(world):
    (instance,) = world.serving("gpu")
    world.edit(instance, PAUSED, remove_taints=[TAINT])
    totals = world.sweep()
    assert (world.reasons, world.called("patch", "warn")) == ({instance.id: "Paused"}, [])
    assert (totals.completed, totals.blocked) == (True, 0)
    assert [outcome.reason for outcome in world.launch(instance)] == ["Paused"]
    assert world.taints(instance) == set()

    world.edit(instance, {PAUSE: None})
    world.sweep()
    assert world.taints(instance) == {TAINT}


def test_a_paused_node_that_matches_its_tags_is_not_reported(world):
    world.serving("gpu")
    world.edit(*world.machines.values(), PAUSED)
    world.sweep()
    assert world.outcomes == []


def test_a_paused_new_node_keeps_its_gate_and_its_hook_is_held(world):
    (instance,) = world.joined("gpu", 1, "Pending:Wait", gated=True, labels=PAUSED)
    world.launch(instance)
    assert world.called("patch", "dry run", "proceed") == []
    assert world.sweep().held == 1
    assert (world.called("patch", "dry run", "proceed"), world.called("hold")) == ([], [instance.id])


@pytest.mark.parametrize("liar", [False, True], ids=["approved revocation", "false providerID"])
def test_a_pause_beats_every_other_rule(world, liar):
    (instance,) = world.serving("gpu")
    world.edit(instance, PAUSED)
    world.tag("gpu", roles=None, approve="gpu until:2027-01-05")
    if liar:
        world.store(replace(world.node(instance), provider_id="i-0123456789abcdef0", created=world.clock()))
    world.sweep()
    assert (list(world.reasons), world.called("patch")) == ([instance.id], [])


@pytest.mark.parametrize(
    "tags",
    [
        {"node-labeler:labels": f"{PAUSE}=paused"},
        {"node-labeler:labels": f"{PAUSE}=Paused"},
        {f"{CA}label/{PAUSE}": "paused", "node-labeler:autoscaler-tags": "all"},
    ],
)
def test_no_tag_can_pause_a_node(world, tags):
    (instance,) = world.serving("gpu")
    world.tag("gpu", tags)
    world.sweep(allow_protected=frozenset({PAUSE}))
    assert (list(world.reasons), world.called("patch")) == ([instance.id], [])
