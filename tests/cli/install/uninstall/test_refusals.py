"""What stops `uninstall` before it writes, and what --force changes about that."""

import json

import pytest

from node_labeler import __version__
from node_labeler.own_keys import GATE
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.certificates import Authority
from node_labeler_cli.sandbox.cluster import GATE_TAINT
from node_labeler_cli.sandbox.control_plane import kubeconfig

USER_DATA = f"#!/bin/bash\nkubelet --register-with-taints={GATE_TAINT}\n"
GATES = [{"key": GATE, "effect": "NoSchedule"}]


def serve_node_pool(sandbox, scene, template):
    proxy = sandbox.proxy()
    scene.serve(
        proxy, "nodepools", [{"metadata": {"name": "burst"}, "spec": {"template": {"spec": template}}}]
    )
    scene.serve(proxy, "ec2nodeclasses", [{"metadata": {"name": "gating"}, "spec": {"userData": USER_DATA}}])


PLACES = {
    "the group web (launch template template-0, version 1)": lambda sandbox, _: sandbox.group(
        "web", user_data=USER_DATA
    ),
    "the node group managed": lambda sandbox, _: sandbox.node_group("managed", taints=[GATE_TAINT]),
    "the NodePool burst": lambda *scenery: serve_node_pool(*scenery, {"startupTaints": GATES}),
    "the NodePool burst (EC2NodeClass gating)": lambda *scenery: serve_node_pool(
        *scenery, {"nodeClassRef": {"name": "gating"}}
    ),
}


@pytest.mark.parametrize("place", PLACES)
def test_it_refuses_while_something_registers_the_gate_unless_forced(sandbox, scene, uninstall, place):
    sandbox.deploy()
    PLACES[place](sandbox, scene)
    run = uninstall("--yes")
    assert (run.code, scene.writes()) == (1, [])
    assert f"Refused: New Nodes still get the gate from {place}." in run.err

    forced = uninstall("--yes", "--force")
    assert (forced.code, scene.left()) == (0, set())
    assert f"Warning: New Nodes still get the gate from {place}." in forced.err


def test_a_gate_that_no_pool_of_this_cluster_uses_is_no_objection(sandbox, scene, uninstall):
    sandbox.deploy()
    sandbox.group("theirs", {"kubernetes.io/cluster/other": "owned"}, hooked=False, user_data=USER_DATA)
    serve_node_pool(sandbox, scene, {"nodeClassRef": {"name": "plain"}})
    assert uninstall("--yes").code == 0


@pytest.mark.parametrize("how", ["deleted", "down"])
def test_without_the_cluster_it_stops_and_force_skips_kubernetes(
    sandbox, scene, uninstall, waiting, quick_retries, how
):
    if how == "deleted":
        scene.forget_eks()
    else:
        sandbox.proxy().intercept("*", faults.cut)
    run = uninstall("--yes")
    assert (run.code, scene.writes()) == (2, [])
    assert "pass --force to skip the Kubernetes steps" in run.err

    assert uninstall("--yes", "--force").code == 0
    assert (scene.left(), waiting.state) == ({"admission policy", "rbac", "gate"}, "InService")


def test_another_clusters_kubeconfig_is_never_written_to(sandbox, scene, uninstall):
    sandbox.deploy()
    sandbox.aws.point_cluster_at("https://127.0.0.1:1", Authority().certificate)
    flags = "--yes", "--kubeconfig", str(sandbox.plane.kubeconfig)
    run = uninstall(*flags)
    assert (run.code, scene.writes(), "The kubeconfig is another cluster's" in run.err) == (2, [], True)
    assert (uninstall(*flags, "--force").code, scene.left()) == (0, {"rbac"})


def test_off_eks_a_mistyped_name_does_not_take_a_working_installations_rbac(scene, uninstall):
    flags = scene.deploy_off_eks()
    run = uninstall("--yes", "--cluster", "sandbx", *flags)
    assert (run.code, scene.writes(), "Nothing is installed for sandbx" in run.err) == (1, [], True)


def test_no_kubeconfig_stands_for_an_eks_cluster_that_is_gone(sandbox, scene, uninstall):
    sandbox.deploy()
    scene.forget_eks()
    flags = "--yes", "--kubeconfig", str(sandbox.plane.kubeconfig)
    run = uninstall(*flags)
    assert (run.code, scene.writes(), "EKS has no cluster sandbox" in run.err) == (2, [], True)
    assert (uninstall(*flags, "--force").code, scene.left()) == (0, {"rbac"})


@pytest.mark.parametrize(("version", "limit"), [(__version__, "unlimited"), ("0.3.0", ""), ("0.3.0", "5")])
def test_tags_stay_while_functions_that_approve_every_loss_may_still_write(
    sandbox, scene, uninstall, gpu, quick_retries, version, limit
):
    gpu.tag({"kubernetes.io/cluster/sandbox": "owned"})
    sandbox.deploy(MaxRemovals=limit).version = version
    sandbox.proxy().intercept("*", faults.cut)
    run = uninstall("--yes", "--force", "--purge")
    assert (run.code, scene.writes(), "Uninstall without --purge first" in run.err) == (1, [], True)
    assert uninstall("--yes", "--force").code == uninstall("--yes", "--force", "--purge").code == 0
    assert "node-labeler:roles" not in gpu.tags


def test_a_protected_stack_stops_it_before_the_first_step(sandbox, scene, uninstall, waiting):
    flag = "<EnableTerminationProtection>true</EnableTerminationProtection><StackName>"
    protect = faults.edit_reply(lambda text: text.replace("<StackName>", flag))
    sandbox.aws.intercept("cloudformation:DescribeStacks", protect)
    run = uninstall("--yes", "--force")
    assert (run.code, scene.writes(), "termination protection" in run.err) == (1, [], True)


def test_a_user_who_may_not_read_rbac_is_told_to_be_an_administrator(
    sandbox, scene, uninstall, waiting, tmp_path
):
    plane = sandbox.plane
    path = tmp_path / "kubeconfig"
    path.write_text(kubeconfig(plane.url, plane.authority.certificate, {"token": plane.labeler_token}))
    run = uninstall("--yes", "--kubeconfig", str(path))
    assert (run.code, "hook" in scene.left()) == (2, True)
    assert "Connect as a cluster administrator" in run.err


def test_a_user_who_may_only_read_is_refused_before_the_first_step(sandbox, scene, uninstall, waiting):
    def deny(text):
        return json.dumps(json.loads(text) | {"status": {"allowed": False}})

    sandbox.proxy().intercept("create selfsubjectaccessreviews", faults.edit_reply(deny))
    run = uninstall("--yes", "--force")
    assert (run.code, scene.writes()) == (1, [])
    assert "delete the ClusterRole node-labeler, or patch Nodes" in run.err
