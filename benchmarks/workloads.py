"""What it costs `plan` to name the workloads of a big cluster."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.canned import GROUPS, Canned, CannedFleet
from benchmarks.fleet import LARGE, SMALL, register_all
from benchmarks.rig import BenchmarkRow, Rig
from node_labeler.kube.api import Json
from node_labeler_cli.sandbox import Sandbox, SandboxError
from node_labeler_cli.sandbox.account import CLUSTER
from node_labeler_cli.sandbox.boundary import BoundaryCall
from node_labeler_cli.sandbox.server import HttpReply

PODS_PER_NODE = 20
MOST_MEGABYTES = 512

ONE_POOL = ("--group", "group-0", "--untag", "node-labeler:labels")
EVERY_NODE = ("--tag", "node-labeler:taints:all=all:NoSchedule")

# A process inherits its parent's peak memory, so a small one stands between the benchmark and the command.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(used.ru_utime + used.ru_stime, megabytes, file=sys.stderr)
"""


@dataclass(frozen=True)
class PlanCost:
    read: int
    unsettled: int
    """How many pods the named workloads have."""
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.read:,} pods read; {self.cpu_seconds:.1f} s of CPU; {self.megabytes:.0f} MB"


def workloads(rig: Rig) -> list[BenchmarkRow]:
    cluster = _CannedCluster(rig.sandbox)
    cluster.grow_to(SMALL)
    small = cluster.preview(EVERY_NODE)
    cluster.grow_to(LARGE)
    large, pool = cluster.preview(EVERY_NODE), cluster.preview(ONE_POOL)
    pods = LARGE * PODS_PER_NODE
    if [each.unsettled for each in (small, large, pool)] != [SMALL * PODS_PER_NODE, pods, pods // GROUPS]:
        raise SandboxError("A preview did not count every pod that its edit unsettles.")
    growth = large.read / small.read
    cpu, memory = large.cpu_seconds / small.cpu_seconds, large.megabytes / small.megabytes
    return [
        BenchmarkRow(
            f"`plan` for one pool, at {LARGE:,} Nodes and {pods:,} pods",
            str(pool),
            f"under {MOST_MEGABYTES} MB",
            met=pool.megabytes < MOST_MEGABYTES,
        ),
        BenchmarkRow(
            "`plan` for a taint on all of them",
            f"{large}; against a tenth of the cluster, CPU ratio {cpu:.1f} and memory ratio {memory:.1f}",
            f"ratios at most {growth:.0f}",
            met=max(cpu, memory) <= growth,
        ),
    ]


def measure_plan(sandbox: Sandbox, flags: Sequence[str]) -> tuple[Json, float, float]:
    """Run `plan` as an operator would. Return what it prints, its CPU seconds and its peak megabytes."""
    command = [str(Path(sys.executable).with_name("node-labeler")), "plan", "--cluster", CLUSTER, *flags]
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *command, "--format=json"],
        env=os.environ | sandbox.operator_environment,
        capture_output=True,
        text=True,
    )
    if not done.stdout:
        raise SandboxError(done.stderr)
    cpu_seconds, megabytes = map(float, done.stderr.split()[-2:])
    return json.loads(done.stdout), cpu_seconds, megabytes


class _CannedCluster:
    """Serves copies of one Node of each group, which a real sweep labelled, and their workloads."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox, self._fleet = sandbox, CannedFleet(sandbox)
        register_all(sandbox.cluster, self._fleet.grow_to(GROUPS))
        sandbox.process("sweep")()
        self._models = [json.dumps(sandbox.cluster.node(Canned(n).name).raw) for n in range(GROUPS)]
        self._nodes: list[str] = []
        self._pods: dict[str, list[str]] = {}
        self._deployments: list[str] = []
        self._read = 0
        sandbox.deploy()
        proxy = sandbox.proxy()
        proxy.intercept("list nodes", lambda call, _: _page(call, self._nodes)[0])
        proxy.intercept("list pods", lambda call, _: self._list_pods(call))
        # The API server itself answers for the other kinds of workload and for NodePools. It has none.
        proxy.intercept("list deployments", lambda call, _: _page(call, self._deployments)[0])

    def grow_to(self, size: int) -> None:
        self._fleet.grow_to(size)
        for each in map(Canned, range(len(self._nodes), size)):
            model = Canned(each.number % GROUPS)
            node = self._models[model.number].replace(model.name, each.name).replace(model.id, each.id)
            self._nodes.append(node.replace(f'"{model.address}"', f'"{each.address}"'))
            self._pods[each.name] = [_pod(each, index) for index in range(PODS_PER_NODE)]
            if each.number % SMALL < GROUPS:  # It is the first Node of its Deployments.
                self._deployments += [_deployment(each, index) for index in range(PODS_PER_NODE)]
        all_pods = []
        for node_name, pods in self._pods.items():
            if node_name:
                all_pods += pods
        self._pods[""] = all_pods

    def preview(self, edit: Sequence[str]) -> PlanCost:
        self._read = 0
        result, cpu_seconds, megabytes = measure_plan(self._sandbox, edit)
        unsettled = sum(each["pods"] for each in result["workloads"])
        return PlanCost(self._read, unsettled, cpu_seconds, megabytes)

    def _list_pods(self, call: BoundaryCall) -> HttpReply:
        reply, size = _page(call, self._pods[call.params["fieldSelector"].partition("spec.nodeName=")[2]])
        self._read += size
        return reply


def _page(call: BoundaryCall, items: Sequence[str]) -> tuple[HttpReply, int]:
    start = int(call.params.get("continue", 0))
    end = start + int(call.params["limit"])
    metadata = json.dumps({"resourceVersion": "1", "continue": str(end) if end < len(items) else ""})
    page = items[start:end]
    return HttpReply(200, f'{{"metadata":{metadata},"items":[{",".join(page)}]}}'.encode()), len(page)


_CONTAINERS = json.dumps(
    [{"name": "app", "env": [{"name": f"SETTING_{n}", "value": f"a-usual-value-{n}"} for n in range(70)]}]
)


def _pod(node: Canned, index: int) -> str:
    """About 4 KB. It is one of a Deployment's five pods, which select their pool and tolerate its taint."""
    app = _app(node, index)
    metadata = {
        "name": f"{app}-5d8f7c9b6-{node.number}",
        "namespace": node.group,
        "labels": {"pod-template-hash": "5d8f7c9b6"},
        "ownerReferences": [{"kind": "ReplicaSet", "name": f"{app}-5d8f7c9b6", "controller": True}],
    }
    spec = {"nodeName": node.name, **_pod_spec(node, app)}
    return json.dumps({"metadata": metadata, "spec": spec}).replace("null", _CONTAINERS)


def _deployment(node: Canned, index: int) -> str:
    app = _app(node, index)
    metadata = {"name": app, "namespace": node.group}
    spec = {"template": {"spec": _pod_spec(node, app)}}
    return json.dumps({"metadata": metadata, "spec": spec}).replace("null", _CONTAINERS)


def _app(node: Canned, index: int) -> str:
    return f"app-{node.number // SMALL}-{index}"


def _pod_spec(node: Canned, app: str) -> Json:
    return {
        "nodeSelector": {"team": node.group},
        "tolerations": [{"key": "dedicated", "value": node.group}, {"key": app, "operator": "Exists"}],
        "containers": None,
    }
