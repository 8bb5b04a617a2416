"""What a kubelet says as it registers must not rid its Node of a taint. No server runs."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from node_labeler.model import Node
from spellings import LEDGER, ledger


@pytest.mark.parametrize("gated", [True, False], ids=["gated", "ungated"])
def test_a_node_that_registers_with_a_forged_ledger_still_gets_its_noexecute_taint(world, gated):
    world.tag("gpu", taints="untrusted:NoExecute")
    (instance,) = world.joined("gpu", 1, "Pending:Wait", gated, annotations={LEDGER: ledger("anything")})
    (outcome,) = world.launch(instance)
    assert (outcome.reason, world.taints(instance)) == ("Labeled", {"untrusted:NoExecute"})


def test_two_nodes_with_no_hook_cannot_keep_their_own_value_of_a_taint(world):
    instances = world.joined("gpu", 2, taints=["dedicated=mine:NoSchedule"])
    world.sweep()
    assert [world.taints(each) for each in instances] == [{"dedicated=gpu:NoSchedule"}] * 2


def test_with_no_hook_a_forged_ledger_and_its_own_taint_do_not_spare_it_the_tags_taint(world):
    world.tag("gpu", taints="dedicated=pci:NoExecute")
    (instance,) = world.joined("gpu", taints=["dedicated=web:NoSchedule"], annotations={LEDGER: ledger("a")})
    world.sweep()
    assert "dedicated=pci:NoExecute" in world.taints(instance)


def test_a_node_that_registers_late_gets_no_role_beside_its_own_stand_in(world):
    world.tag("gpu", taints="dedicated=pci:NoExecute")
    instance = world.register(world.start("gpu", "InService", age=3600), taints=["dedicated=web:NoSchedule"])
    world.sweep()
    assert (world.reasons, world.roles(instance)) == ({instance.id: "NeedsEviction"}, set())


def test_a_role_waits_with_a_taint_that_the_kubelet_chose_but_a_revoked_one_still_goes(world):
    world.group("web", roles="web", labels="kubernetes.io/role=old")
    instances = world.serving("web", 2, taints=["dedicated=web:NoSchedule"])
    world.tag("web", roles="pci", labels="kubernetes.io/role=pci", taints="dedicated=pci:NoSchedule")
    world.tag("web", approve="web old until:2027-01-05")
    for _ in range(2):
        assert world.sweep().blocked == 2
        assert list(map(world.labels, instances)) == [{}] * 2
    world.tag("web", approve="dedicated until:2027-01-05")
    world.sweep()
    assert list(map(world.roles, instances)) == [{"pci"}] * 2


def test_a_host_with_only_ordinary_labels_stays_a_host_whatever_it_forges(world):
    world.tag_cluster(labels="if:host=board-0 rack=1")
    world.store(Node("board-0", world.clock(), "uid"))
    board = SimpleNamespace(dns_name="board-0")
    world.sweep()
    world.edit(board, annotations={LEDGER: ledger("rack")})
    world.store(replace(world.node(board), provider_id="i-0123456789abcdef0"))
    world.tag_cluster(taints="if:host=board-0 t:NoSchedule")
    world.sweep()
    assert world.taints(board) == {"t:NoSchedule"}


def test_a_labelled_node_cannot_keep_a_dead_instance_alive_by_claiming_its_address(world):
    (instance,), dead = world.serving("gpu"), world.start("gpu")
    world.store(replace(world.node(instance), addresses=(instance.address, dead.address)))
    world.sweep()
    assert (world.reasons, world.called("hold")) == ({dead.id: "NodeNotFound"}, [])


def test_a_node_that_registered_late_does_not_keep_a_role_through_its_stand_in(world):
    world.tag("gpu", taints="d=a:NoExecute")
    instance = world.register(world.start("gpu", "InService", age=3600))
    world.sweep()
    world.tag("gpu", roles="web", taints="d=b:NoExecute", approve="gpu until:2027-01-05")
    world.sweep()
    assert (world.roles(instance), world.taints(instance)) == (set(), {"d=a:NoSchedule"})
