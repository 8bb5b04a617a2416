"""Sweeps of a big cluster."""

import json
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from statistics import mean, median

from benchmarks.canned import Canned, CannedFleet
from benchmarks.rig import BenchmarkRow, Rig, approval
from node_labeler_cli.sandbox import SandboxError
from node_labeler_cli.sandbox.cluster import NODES, SandboxCluster
from node_labeler_cli.sandbox.functions import TIMEOUTS
from node_labeler_cli.terminal import count

SMALL, LARGE = 500, 5000
MOST_SWEEPS = 15
ROUNDS = 5

_LABELS = {f"example.com/usual-label-{n}": f"value-{n}" for n in range(15)}
_IMAGES = [
    {
        "names": [
            f"registry.example.com/team/app-{n}@sha256:{n:064x}",
            f"registry.example.com/team/app-{n}:v1",
        ],
        "sizeBytes": 10**8,
    }
    for n in range(40)
]


@dataclass
class Quiet:
    """What the quiet sweeps of one cluster cost."""

    cpu_seconds: list[float] = field(default_factory=list)
    """For each round, the mean of its sweeps."""
    writes: int = 0
    aws_calls: int = 0
    megabytes: float = 0

    def __str__(self) -> str:
        return (
            f"{self.writes} writes; {self.aws_calls} AWS calls; "
            f"{median(self.cpu_seconds):.2f} s of CPU; {self.megabytes:.0f} MB"
        )


def fleet(rig: Rig) -> list[BenchmarkRow]:
    canned = CannedFleet(rig.sandbox)
    instances = canned.grow_to(LARGE)
    clusters = {SMALL: rig.sandbox.second_cluster(), LARGE: rig.sandbox.cluster}
    for size, cluster in clusters.items():
        register_all(cluster, instances[:size])
    small, large = _quiet_sweeps(rig, canned, clusters)
    sample = rig.sandbox.cluster.request("GET", f"{NODES}/{Canned(0).name}")
    kilobytes = len(json.dumps(sample, separators=(",", ":"))) / 1000
    canned.approval = approval(canned.role)
    canned.role, canned.more_labels = "second", "id=@instance-id"
    tag_change = _tag_change(rig, canned)
    small_by_id, large_by_id = _quiet_sweeps(rig, canned, clusters)
    growth, growth_by_id = _growth(small, large), _growth(small_by_id, large_by_id)
    return [
        BenchmarkRow(
            f"Quiet sweep of {LARGE:,} Nodes of {kilobytes:.0f} KB",
            str(large),
            "no write; at most 60 calls; under 10 s and 256 MB",
            met=not large.writes
            and large.aws_calls <= 60
            and median(large.cpu_seconds) < 10
            and large.megabytes < 256,
        ),
        BenchmarkRow(
            f"The same at {SMALL}", f"{small}; CPU ratio {growth:.1f}", "ratio at most 12", growth <= 12
        ),
        BenchmarkRow(
            f"The same at {LARGE:,}, with `@instance-id` in a tag",
            f"{large_by_id}; CPU ratio to {SMALL} Nodes {growth_by_id:.1f}",
            "ratio at most 12",
            met=growth_by_id <= 12 and not large_by_id.writes,
        ),
        tag_change,
    ]


def register_all(cluster: SandboxCluster, instances: Iterable[Canned]) -> None:
    """Give each instance a Node of about 10 KB."""

    def register(each: Canned) -> None:
        identity = {"provider_id": f"aws:///us-east-1a/{each.id}", "address": each.address}
        cluster.register(each.name, **identity, labels=_LABELS, status={"images": _IMAGES})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(register, instances))


def _quiet_sweeps(rig: Rig, canned: CannedFleet, clusters: Mapping[int, SandboxCluster]) -> list[Quiet]:
    """The clusters take turns, so that both meet the same load on the machine.

    In a round, each is swept until as many Nodes have been read. One short sweep could miss a garbage
    collection or a busy moment that every long one must meet.
    """
    aws, functions, costs = rig.sandbox.aws, {}, {size: Quiet() for size in clusters}

    def show(size: int) -> None:
        canned.shown, plane = size, clusters[size].plane
        aws.point_cluster_at(plane.url, plane.authority.certificate)

    for size, cluster in clusters.items():
        show(size)
        _label_all(rig, cluster, canned.role)
        cluster.clear_audit()
        functions[size] = rig.function("sweep")
        functions[size]()  # A cold sweep's set-up would flatter the ratio.
    for _ in range(ROUNDS):
        for size, cost in costs.items():
            show(size)
            cpu = []
            for _ in range(LARGE // size):
                aws.calls.clear()
                functions[size]()
                cpu.append(functions[size].cpu_seconds)
                cost.aws_calls = max(cost.aws_calls, aws.count())
            cost.cpu_seconds.append(mean(cpu))
    for size, cost in costs.items():
        cost.writes = sum(request != "list nodes" for request in clusters[size].audit())
        cost.megabytes = functions[size].peak_megabytes
        functions[size].close()
    return list(costs.values())


def _growth(small: Quiet, large: Quiet) -> float:
    return median(b / a for a, b in zip(small.cpu_seconds, large.cpu_seconds, strict=True))


def _label_all(rig: Rig, cluster: SandboxCluster, role: str) -> None:
    with closing(rig.function("sweep")) as function:
        for _ in range(MOST_SWEEPS):
            if not _lacking(cluster, role):
                return
            function()
        raise SandboxError(f"The sweeps did not converge: {function.output[-3:]}")


def _tag_change(rig: Rig, canned: CannedFleet) -> BenchmarkRow:
    """Before each sweep, a new instance waits on its hook with its event lost."""
    group, function = rig.sandbox.group("launching", roles=canned.role), rig.function("sweep")
    seconds: list[float] = []
    starved = 0
    while (lacking := _lacking(rig.sandbox.cluster, canned.role)) and len(seconds) < MOST_SWEEPS:
        instance = group.launch()
        instance.register()
        started = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - started)
        starved += instance.state != "InService"
        rig.sandbox.cluster.delete(instance.node_name)
    return BenchmarkRow(
        f"Tag change on {LARGE:,} Nodes",
        f"{lacking} left after {count(len(seconds), 'sweep')}, the longest {max(seconds):.0f} s; "
        f"{starved} hooks starved; {function.peak_megabytes:.0f} MB",
        f"converges, each under {TIMEOUTS['sweep']} s; none starved",
        met=not lacking and not starved and max(seconds) < TIMEOUTS["sweep"],
    )


def _lacking(cluster: SandboxCluster, role: str) -> int:
    return len(cluster.request("GET", f"{NODES}?labelSelector=!node-role.kubernetes.io/{role}")["items"])
