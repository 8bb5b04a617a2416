"""How soon a Node is labelled, how long a cold start takes, and how big the layer is."""

import json
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from urllib3.exceptions import HTTPError

from node_labeler_bench.rig import Rig, Row
from node_labeler_sandbox import Sandbox, SandboxError
from node_labeler_sandbox.cluster import NODES, NodeView
from node_labeler_sandbox.errors import wait_for
from node_labeler_sandbox.fleet import Instance
from node_labeler_sandbox.functions import Function

TRIALS = 200
LATE_TRIALS = {False: 21, True: 7}
"""How many Nodes come late with no gate, and behind it. Each takes a process of its own."""
LATE_SECONDS = 10.5
COLD_STARTS = 9
ROLE = "node-role.kubernetes.io/gpu"


def latency(rig: Rig) -> list[Row]:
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
    return [Row("Registration to labelled", result, "ratio at most 3", ratio <= 3)]


def late(rig: Rig) -> list[Row]:
    """As `latency`, but each Node comes when the tags that its launch read have grown stale."""
    sandbox = rig.sandbox
    group = sandbox.group("gpu", roles="gpu", taints="dedicated=gpu:NoSchedule")
    gates = [gated for gated, trials in LATE_TRIALS.items() for _ in range(trials)]

    def warm(instance: Instance) -> Function:
        instance.register()
        function = rig.function("launch")
        function(instance.event)
        return function

    with ThreadPoolExecutor(2) as pool:
        functions = list(pool.map(warm, group.launch_many(len(gates))))
    waiting = []
    for function, instance in zip(functions, group.launch_many(len(gates)), strict=True):
        sandbox.cluster.clear_audit()
        run = function.start(instance.event)
        sandbox.wait_for_watch()
        waiting.append((instance, run, time.monotonic() + LATE_SECONDS))

    labelled_at = _watch_for_roles(sandbox)
    ours: dict[bool, list[float]] = {False: [], True: []}
    bare: dict[bool, list[float]] = {False: [], True: []}
    with _quick_thread_switches():
        for gated, (instance, run, due) in zip(gates, waiting, strict=True):
            time.sleep(max(0.05, due - time.monotonic()))
            name = instance.register(gated=gated).name
            registered = time.perf_counter()
            response = run.result()
            if instance.state != "InService" or instance.node.gated:
                raise SandboxError(response.message)
            ours[gated].append(wait_for(partial(labelled_at.get, name), "the label") - registered)
            time.sleep(0.05)  # The bare PATCH too starts on a quiet machine.
            bare[gated].append(_bare_patch(sandbox, f"bare-{instance.id}"))

    ratio = {gated: median(ours[gated]) / median(bare[gated]) for gated in ours}
    result = {
        gated: f"median {median(ours[gated]) * 1e3:.1f} ms; "
        f"bare PATCH {median(bare[gated]) * 1e3:.1f} ms; ratio {ratio[gated]:.2f}"
        for gated in ours
    }
    return [
        Row(
            "Registration to labelled after a wait of over 10 s",
            result[False],
            "ratio at most 2",
            ratio[False] <= 2,
        ),
        Row("The same behind the gate", result[True], "none", met=True),
    ]


def cold_start(rig: Rig) -> list[Row]:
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
        Row(
            "Cold start to first labelled Node",
            f"{ours:.2f} s; boto3 and Powertools alone {floor:.2f} s; "
            f"ratio {ours / floor:.2f}; {megabytes:.0f} MB",
            "ratio at most 2; under 128 MB",
            met=ours <= 2 * floor and megabytes < 128,
        ),
        Row("Layer, unzipped", f"{size:.0f} MB", "under 100 MB", size < 100),
    ]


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
