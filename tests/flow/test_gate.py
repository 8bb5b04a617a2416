import pytest

from benchmarks.race import race
from node_labeler.own_keys import SEAL, marker
from node_labeler_cli.assets import MANIFESTS
from node_labeler_cli.sandbox.cluster import GATE_TAINT
from node_labeler_cli.sandbox.sandbox import GATED_LABELS


def test_with_no_gate_stray_pods_land_while_the_labeler_is_late(sandbox):
    assert race(sandbox, sandbox.function("launch"), "none", nodes=4).strays > 0


@pytest.mark.parametrize("gate", ["kubelet", "policy"])
def test_behind_the_gate_only_the_pods_that_select_the_role_land(sandbox, gate):
    landed = race(sandbox, sandbox.function("launch"), gate, nodes=4)
    assert (landed.strays, landed.wanted) == (0, 4)


def test_no_stray_pod_lands_on_a_node_group_whose_own_taint_eks_has_yet_to_add(sandbox, cluster):
    launch = sandbox.function("launch")
    landed = race(sandbox, launch, "kubelet", nodes=50, managed=True)
    assert (landed.strays, landed.wanted) == (0, 50)
    nodes = [node for node in cluster.nodes() if node.name != "canary"]
    assert [node.taints for node in nodes] == [{"dedicated=gpu:NoSchedule"}] * 50
    # The taint stays EKS's own. The seal only shows that the first labelling is over.
    assert [node.markers for node in nodes] == [{marker(SEAL): "nodegroup"}] * 50


def test_with_no_tag_of_ours_a_young_instances_gate_stays_until_its_tags_must_have_shown(sandbox, sweep):
    instance = sandbox.node_group("gpu", taints=["dedicated=gpu:NoSchedule"]).launch()
    instance.register(gated=True)
    sweep()
    assert (instance.node.taints, instance.state) == ({GATE_TAINT}, "InService")
    sandbox.clock.advance(minutes=2)
    sweep()
    assert instance.node.taints == {"dedicated=gpu:NoSchedule"}


def test_the_policy_gates_selected_nodes_once_and_no_others(sandbox, cluster):
    with sandbox.gate_policy():
        twice = cluster.register("both-forms", labels=GATED_LABELS, taints=[GATE_TAINT, "own:NoSchedule"])
        assert (twice.all_taints.count(GATE_TAINT), "own:NoSchedule" in twice.taints) == (1, True)
        assert not cluster.register("unselected").gated


def test_the_v1_policy_is_the_tested_v1beta1_one_but_for_its_version():
    beta = (MANIFESTS / "gate-v1beta1.yaml").read_text()
    assert (MANIFESTS / "gate-v1.yaml").read_text() == beta.replace("k8s.io/v1beta1\n", "k8s.io/v1\n")
