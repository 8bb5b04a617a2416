"""How soon a Node is labelled, how long a cold start takes, and how big the layer is."""

import json
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from urllib3.exceptions import HTTPError

from benchmarks.rig import BenchmarkRow, Rig
from node_labeler_cli.sandbox import Sandbox, SandboxError, manners
from node_labeler_cli.sandbox.cluster import NODES, NodeView
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.fleet import SandboxGroup, SandboxInstance
from node_labeler_cli.sandbox.functions import Function, ProcessFunction

TRIALS = 200
LATE_FUNCTIONS = 30
"""This many launches wait side by side for a late Node, each in a process of its own."""
LATE_ROUNDS = 5
ROUND_TRIP_SECONDS = 0.1
LATE_SECONDS = 10.5
COLD_STARTS = 9
ROLE = "node-role.kubernetes.io/gpu"


def latency(rig: Rig) -> list[BenchmarkRow]:
    """From a registration's reply until a watcher sees the role, against a bare PATCH's round trip."""
    sandbox = rig.sandbox
    group, function = (
        sandbox.group("gpu", roles="gpu", taints="dedicated=gpu:NoSchedule"),
        rig.function("launch"),
    )
    labelled_at = _watch_for_roles(sandbox)
    ours, bare = [], []
    for instance in group.launch_many(TRIALS):
        sandbox.cluster.clear_audit()
        run = function.start(instance.event)
        sandbox.wait_for_watch()
        time.sleep(0.02)  # A real Node registers long after the watch has settled.
        name = instance.register().name
        registered = time.perf_counter()
        run.result()
        ours.append(wait_for(partial(labelled_at.get, name), "the label") - registered)
        bare.append(_bare_patch(sandbox, f"bare-{instance.id}"))
    ratio = median(ours) / median(bare)
    result = (
        f"median {median(ours) * 1e3:.1f} ms, p99 {quantiles(ours, n=100)[98] * 1e3:.1f} ms; "
        f"bare PATCH {median(bare) * 1e3:.1f} ms; ratio {ratio:.2f}"
    )
    return [BenchmarkRow("Registration to labelled", result, "ratio at most 3", ratio <= 3)]


def late(rig: Rig) -> list[BenchmarkRow]:
    """As `latency`, but each Node comes when the tags that its launch read have grown stale."""
    sandbox, labelled_at = rig.sandbox, _watch_for_roles(rig.sandbox)
    # The gated Nodes come first, since their times include moto's, which grow with its instances.
    managed = sandbox.node_group("managed", roles="gpu", taints=["dedicated=gpu:NoSchedule"]).group
    with _warm_functions(rig, managed, LATE_FUNCTIONS // 2) as functions:
        sandbox.aws.intercept("*", manners.latency(ROUND_TRIP_SECONDS))
        distant = median(ours for ours, _ in _come_late(sandbox, managed, functions, labelled_at, gated=True))
        sandbox.aws.heal()
    trips = distant / ROUND_TRIP_SECONDS

    group = sandbox.group("gpu", roles="gpu", taints="dedicated=gpu:NoSchedule")
    with _warm_functions(rig, group, LATE_FUNCTIONS) as functions:
        come_late = partial(_come_late, sandbox, group, functions, labelled_at)
        gated = _against_bare(come_late(gated=True))
        ungated = _against_bare([each for _ in range(LATE_ROUNDS) for each in come_late(gated=False)])
    return [
        BenchmarkRow(
            "Registration to labelled after a wait of over 10 s",
            ungated[0],
            "ratio at most 2",
            ungated[1] <= 2,
        ),
        BenchmarkRow("The same behind the gate", gated[0], "none", met=True),
        BenchmarkRow(
            f"The same, with every source read again and {ROUND_TRIP_SECONDS * 1e3:.0f} ms for each AWS call",
            f"median {distant * 1e3:.0f} ms; {trips:.2f} round trips",
            "at most 1.5 round trips",
            met=trips <= 1.5,
        ),
    ]


@contextmanager
def _warm_functions(rig: Rig, group: SandboxGroup, number: int) -> Iterator[list[ProcessFunction]]:
    def warm(instance: SandboxInstance) -> ProcessFunction:
        instance.register()
        function = rig.function("launch")
        function(instance.event)
        instance.terminate()
        return function

    with ThreadPoolExecutor(2) as pool:
        functions = list(pool.map(warm, group.launch_many(number)))
    yield functions
    for function in functions:
        function.close()


def _come_late(
    sandbox: Sandbox,
    group: SandboxGroup,
    functions: Sequence[Function],
    labelled_at: Mapping[str, float],
    *,
    gated: bool,
) -> list[tuple[float, float]]:
    """Give each function one late Node. Return the seconds until each was labelled, and of a bare PATCH."""
    waiting, samples = [], []
    for function, instance in zip(functions, group.launch_many(len(functions)), strict=True):
        sandbox.cluster.clear_audit()
        run = function.start(instance.event)
        sandbox.wait_for_watch()
        waiting.append((instance, run, time.monotonic() + LATE_SECONDS))
    with _quick_thread_switches():
        for instance, run, due in waiting:
            time.sleep(max(0.05, due - time.monotonic()))
            name = instance.register(gated=gated).name
            registered = time.perf_counter()
            response = run.result()
            if instance.state != "InService" or instance.node.gated:
                raise SandboxError(response.message)
            ours = wait_for(partial(labelled_at.get, name), "the label") - registered
            instance.terminate()  # moto answers more slowly for each member of a group.
            time.sleep(0.05)  # The bare PATCH too starts on a quiet machine.
            samples.append((ours, _bare_patch(sandbox, f"bare-{instance.id}")))
    return samples


def _against_bare(samples: Sequence[tuple[float, float]]) -> tuple[str, float]:
    ours, bare = map(median, zip(*samples, strict=True))
    return f"median {ours * 1e3:.1f} ms; bare PATCH {bare * 1e3:.1f} ms; ratio {ours / bare:.2f}", ours / bare


def cold_start(rig: Rig) -> list[BenchmarkRow]:
    """From starting the process to its first reply, in turns with the floor."""
    group = rig.sandbox.group("gpu", roles="gpu")
    seconds: dict[Path | None, list[float]] = {None: [], Path(__file__).with_name("floor"): []}
    megabytes = 0.0
    for _ in range(COLD_STARTS):
        for code, samples in seconds.items():
            instance = group.launch()
            instance.register()
            started = time.perf_counter()
            function = rig.function("launch", code)
            function(instance.event)
            samples.append(time.perf_counter() - started)
            megabytes = max(megabytes, function.peak_megabytes)
            function.close()
            if instance.state != "InService" or bool(instance.node.roles) != (code is None):
                raise SandboxError("".join(function.output))
    ours, floor = map(median, seconds.values())
    size = sum(path.stat().st_size for path in rig.layer.rglob("*") if path.is_file()) / 1e6
    return [
        BenchmarkRow(
            "Cold start to first labelled Node",
            f"{ours:.2f} s; boto3 and Powertools alone {floor:.2f} s; "
            f"ratio {ours / floor:.2f}; {megabytes:.0f} MB",
            "ratio at most 2; under 128 MB",
            met=ours <= 2 * floor and megabytes < 128,
        ),
        BenchmarkRow("Layer, unzipped", f"{size:.0f} MB", "under 100 MB", size < 100),
        _cluster_reads(rig, group),
    ]


def _cluster_reads(rig: Rig, group: SandboxGroup) -> BenchmarkRow:
    sandbox, instance = rig.sandbox, group.launch()
    sandbox.aws.calls.clear()
    sandbox.cluster.clear_audit()
    run = rig.function("launch").start(instance.event)
    sandbox.wait_for_watch()
    calls = sandbox.aws.count("eks:DescribeCluster")
    instance.register()
    run.result()
    return BenchmarkRow(
        "DescribeCluster calls before a cold launch starts to wait", str(calls), "1", calls == 1
    )


def _bare_patch(sandbox: Sandbox, name: str) -> float:
    """The round trip of one PATCH on a Node that has just registered."""
    sandbox.cluster.register(name)
    registered = time.perf_counter()
    sandbox.cluster.label(name, {ROLE: ""})
    return time.perf_counter() - registered


@contextmanager
def _quick_thread_switches() -> Iterator[None]:
    """moto runs in this process, and could keep the watcher from its stopwatch for 5 ms at a time."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


def _watch_for_roles(sandbox: Sandbox) -> dict[str, float]:
    seen: dict[str, float] = {}
    version = sandbox.cluster.request("GET", NODES)["metadata"]["resourceVersion"]
    response = sandbox.plane.get(f"{NODES}?watch=true&resourceVersion={version}", stream=True)

    def follow() -> None:
        with suppress(HTTPError):  # It ends with the sandbox.
            for line in response:
                if (node := NodeView(json.loads(line)["object"])).roles:
                    seen.setdefault(node.name, time.perf_counter())

    threading.Thread(target=follow, daemon=True).start()
    return seen
