"""Sweeps of a big cluster."""

import json
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median

from node_labeler_bench.canned import Canned, CannedFleet
from node_labeler_bench.rig import Rig, Row
from node_labeler_cli.shared.output import count
from node_labeler_sandbox import Sandbox, SandboxError
from node_labeler_sandbox.cluster import NODES
from node_labeler_sandbox.functions import TIMEOUTS

SMALL, LARGE = 500, 5000
MOST_SWEEPS = 15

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


@dataclass(frozen=True)
class Quiet:
    writes: int
    aws_calls: int
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return (
            f"{self.writes} writes; {self.aws_calls} AWS calls; "
            f"{self.cpu_seconds:.2f} s of CPU; {self.megabytes:.0f} MB"
        )


def fleet(rig: Rig) -> list[Row]:
    canned = CannedFleet(rig.sandbox)
    small, large = (_quiet_sweep(rig, canned, size) for size in (SMALL, LARGE))
    sample = rig.sandbox.cluster.request("GET", f"{NODES}/{Canned(0).name}")
    kilobytes = len(json.dumps(sample, separators=(",", ":"))) / 1000
    growth = large.cpu_seconds / small.cpu_seconds
    return [
        Row(
            f"Quiet sweep of {LARGE:,} Nodes of {kilobytes:.0f} KB",
            str(large),
            "no write; at most 60 calls; under 10 s and 256 MB",
            met=not large.writes
            and large.aws_calls <= 60
            and large.cpu_seconds < 10
            and large.megabytes < 256,
        ),
        Row(f"The same at {SMALL}", f"{small}; CPU ratio {growth:.1f}", "ratio at most 12", growth <= 12),
        _tag_change(rig, canned),
    ]


def register_all(sandbox: Sandbox, instances: Iterable[Canned]) -> None:
    """Give each instance a Node of about 10 KB."""

    def register(each: Canned) -> None:
        identity = {"provider_id": f"aws:///us-east-1a/{each.id}", "address": each.address}
        sandbox.cluster.register(each.name, **identity, labels=_LABELS, status={"images": _IMAGES})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(register, instances))


def _quiet_sweep(rig: Rig, canned: CannedFleet, size: int) -> Quiet:
    sandbox = rig.sandbox
    register_all(sandbox, canned.grow_to(size))
    labelling = rig.function("sweep")
    if all(labelling().results for _ in range(MOST_SWEEPS)) or _lacking(rig, canned.role):
        raise SandboxError(f"The sweeps did not converge: {labelling.output[-3:]}")
    labelling.close()

    function, calls, cpu = rig.function("sweep"), 0, []
    sandbox.cluster.clear_audit()
    for _ in range(5):
        sandbox.aws.calls.clear()
        function()
        cpu.append(function.cpu_seconds)
        calls = max(calls, sandbox.aws.count())
    writes = sum(request != "list nodes" for request in sandbox.cluster.audit())
    return Quiet(writes, calls, median(cpu), function.peak_megabytes)


def _tag_change(rig: Rig, canned: CannedFleet) -> Row:
    """Before each sweep, a new instance waits on its hook with its event lost."""
    canned.role = "second"
    group, function = rig.sandbox.group("launching", roles=canned.role), rig.function("sweep")
    seconds: list[float] = []
    starved = 0
    while (lacking := _lacking(rig, canned.role)) and len(seconds) < MOST_SWEEPS:
        instance = group.launch()
        instance.register()
        started = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - started)
        starved += instance.state != "InService"
    return Row(
        f"Tag change on {LARGE:,} Nodes",
        f"{lacking} left after {count(len(seconds), 'sweep')}, the longest {max(seconds):.0f} s; "
        f"{starved} hooks starved; {function.peak_megabytes:.0f} MB",
        f"converges, each under {TIMEOUTS['sweep']} s; none starved",
        met=not lacking and not starved and max(seconds) < TIMEOUTS["sweep"],
    )


def _lacking(rig: Rig, role: str) -> int:
    return len(
        rig.sandbox.cluster.request("GET", f"{NODES}?labelSelector=!node-role.kubernetes.io/{role}")["items"]
    )
