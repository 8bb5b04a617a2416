"""What a kubelet says as it registers must not rid its Node of a taint. No server runs."""

import pytest

from spellings import LEDGER, ledger


@pytest.mark.parametrize("gated", [True, False], ids=["gated", "ungated"])
def test_a_node_that_registers_with_a_forged_ledger_still_gets_its_noexecute_taint(world, gated):
    world.tag("gpu", taints="untrusted:NoExecute")
    (instance,) = world.joined("gpu", 1, "Pending:Wait", gated, annotations={LEDGER: ledger("anything")})
    (outcome,) = world.launch(instance)
    assert (outcome.reason, world.taints(instance)) == ("Labeled", {"untrusted:NoExecute"})


def test_two_nodes_with_no_hook_cannot_keep_their_own_value_of_a_taint(world):
    instances = world.joined("gpu", 2, taints=["dedicated=mine:NoSchedule"])
    world.sweep(max_removals=1)
    assert [world.taints(each) for each in instances] == [{"dedicated=gpu:NoSchedule"}] * 2
