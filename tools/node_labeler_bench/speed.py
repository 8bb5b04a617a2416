"""How soon a Node is labelled, how long a cold start takes, and how big the layer is."""

import json
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from urllib3.exceptions import HTTPError

from node_labeler_bench.rig import Rig, Row
from node_labeler_sandbox import Sandbox, SandboxError
from node_labeler_sandbox.cluster import NODES, NodeView
from node_labeler_sandbox.errors import wait_for

TRIALS = 200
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

        name = sandbox.cluster.register(f"bare-{instance.id}").name
        registered = time.perf_counter()
        sandbox.cluster.label(name, {ROLE: ""})
        bare.append(time.perf_counter() - registered)
    ratio = median(ours) / median(bare)
    result = (
        f"median {median(ours) * 1e3:.1f} ms, p99 {quantiles(ours, n=100)[98] * 1e3:.1f} ms; "
        f"bare PATCH {median(bare) * 1e3:.1f} ms; ratio {ratio:.2f}"
    )
    return [Row("Registration to labelled", result, "ratio at most 3", ratio <= 3)]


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
            f"{ours:.2f} s; floor {floor:.2f} s; ratio {ours / floor:.2f}; {megabytes:.0f} MB",
            "ratio at most 2; under 128 MB",
            met=ours <= 2 * floor and megabytes < 128,
        ),
        Row("Layer, unzipped", f"{size:.0f} MB", "under 100 MB", size < 100),
    ]


def _watch_for_roles(sandbox: Sandbox) -> dict[str, float]:
    seen: dict[str, float] = {}
    version = sandbox.cluster.request("GET", NODES)["metadata"]["resourceVersion"]
    response = sandbox.plane.http.request(
        "GET",
        f"{sandbox.plane.url}{NODES}?watch=true&resourceVersion={version}",
        headers={"Authorization": f"Bearer {sandbox.plane.admin_token}"},
        preload_content=False,
    )

    def follow() -> None:
        with suppress(HTTPError):  # It ends with the sandbox.
            for line in response:
                if (node := NodeView(json.loads(line)["object"])).roles:
                    seen.setdefault(node.name, time.perf_counter())

    threading.Thread(target=follow, daemon=True).start()
    return seen
