"""A Node keeps a marker for as long as a loss waits, since without one it could pass for new."""

import pytest

from node_labeler_cli.sandbox.cluster import GATE_TAINT

TAINT = "dedicated=web:NoSchedule"


@pytest.mark.parametrize("others", [{}, {"roles": "web"}, {"taints": TAINT}], ids=str)
def test_the_gate_does_not_release_a_waiting_label_once_every_tag_is_deleted(world, others):
    world.group("web", labels="team=ml", **others)
    (instance,) = world.serving("web", taints=[TAINT])
    world.tag("web", labels=None, roles=None, taints=None, approve="web until:2027-01-05")
    world.sweep()
    world.edit(instance, add_taints=[GATE_TAINT])
    world.sweep()
    assert (world.labels(instance), world.taints(instance)) == ({"team": "ml"}, {TAINT})

    world.sweep()
    assert (world.reasons, world.called("patch")) == ({instance.id: "NeedsApproval"}, [])

    world.tag("web", approve="team until:2027-01-05")
    world.sweep()
    assert world.node(instance).labels == {}
