"""Do the wrong pods land on new Nodes when the labeler is late? Asks the real scheduler."""

import time
from contextlib import nullcontext
from dataclasses import dataclass

from node_labeler.decide.subject import TAG_LAG
from node_labeler_cli.sandbox import Sandbox
from node_labeler_cli.sandbox.cluster import NOT_READY, PODS, SandboxCluster
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.functions import Function
from node_labeler_cli.sandbox.sandbox import GATED_LABELS

GATES = ("none", "kubelet", "policy")
LATE_SECONDS = 2
TAINT = "dedicated=gpu:NoSchedule"


@dataclass(frozen=True)
class Landed:
    strays: int
    wanted: int


def race(sandbox: Sandbox, launch: Function, gate: str, nodes: int, *, managed: bool = False) -> Landed:
    """For each Node, one pod waits that selects the role and one that does not tolerate the taint.

    With `managed`, the taint and a label in place of the role are a managed node group's own. Its AMI is
    custom, and the race ends before EKS would add them.
    """
    cluster = sandbox.cluster
    selector = {"team": "ml"} if managed else {"node-role.kubernetes.io/gpu": ""}
    if managed:
        instances = sandbox.node_group("gpu", labels=selector, taints=[TAINT]).launch_many(nodes)
        for instance in instances:
            # With no tag of ours, the gate stays until EC2 has had time to show the instance's tags.
            instance.age(minutes=TAG_LAG.total_seconds() / 60)
    else:
        instances = sandbox.group("gpu", roles="gpu", taints=TAINT).launch_many(nodes)

    def landed(kind: str) -> int:
        return sum(bool(node) for pod, node in cluster.placements().items() if pod.startswith(kind))

    with sandbox.plane.scheduling(), sandbox.gate_policy() if gate == "policy" else nullcontext():
        for index in range(nodes):
            cluster.create_pod(f"stray-{index}")
            tolerations = [{"key": "dedicated", "operator": "Exists"}]
            cluster.create_pod(f"wanted-{index}", nodeSelector=selector, tolerations=tolerations)
        wait_for_scheduling(cluster)

        for instance in instances:
            instance.register(labels=GATED_LABELS, gated=gate == "kubelet")
        wait_for(lambda: _all_ready(cluster), "the Nodes to be ready")
        time.sleep(LATE_SECONDS)
        for instance in instances:
            launch(instance.event)
        wait_for(lambda: landed("wanted") == nodes, "the pods that select the role")
        return Landed(landed("stray"), landed("wanted"))


def wait_for_scheduling(cluster: SandboxCluster) -> None:
    """Wait until the controller manager is at work, and the scheduler has tried every pod."""
    cluster.register("canary", taints=["canary:NoSchedule"])
    wait_for(lambda: _all_ready(cluster), "the controller manager")
    wait_for(
        lambda: all("conditions" in pod["status"] for pod in cluster.request("GET", PODS)["items"]),
        "the scheduler",
    )


def _all_ready(cluster: SandboxCluster) -> bool:
    return not any(NOT_READY in node.all_taints for node in cluster.nodes())
