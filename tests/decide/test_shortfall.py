"""Admission can accept a patch and yet store only part of it."""

from dataclasses import replace


def test_a_write_is_rejected_if_admission_drops_a_taint_that_the_node_already_had(world):
    (instance,) = world.serving("gpu")
    world.tag("gpu", taints="dedicated=gpu:NoSchedule more:NoSchedule")
    world.admit = lambda node, _: replace(node, taints=tuple(t for t in node.taints if t.key != "dedicated"))
    world.sweep()
    assert world.reasons == {instance.id: "Rejected"}
    assert "lacks taint dedicated=gpu:NoSchedule" in world.outcomes[0].message
