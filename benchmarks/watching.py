"""What watching every instance gains, and what it costs. Each event has an invocation of its own."""

import sched
from concurrent.futures import Future
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.race import TAINT, wait_for_scheduling
from benchmarks.replay import Replay
from benchmarks.rig import BenchmarkRow, Rig
from node_labeler_cli.sandbox import SandboxError
from node_labeler_cli.sandbox.cluster import NODES, Json, SandboxCluster
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.fleet import SandboxInstance
from node_labeler_cli.sandbox.functions import Response

CROWD = Path(__file__).with_name("crowd")
HOSTNAME = "kubernetes.io/hostname"

POOL_SIZE = 50
POOL_SPREAD_SECONDS = 10
POOL_BOOT_SECONDS = 5
READY_SECONDS = 5
SWEEP_DELAY_SECONDS = 30
"""On average, a Node waits this long for a sweep that comes once a minute."""

HOOKED, UNRELATED, OTHER_CLUSTER = 300, 300, 30
BURST_SPREAD_SECONDS = 30
BURST_BOOT_SECONDS = 20
MOST_COST = 1.2


def on_time(rig: Rig) -> list[BenchmarkRow]:
    watched = _nodes_with_a_wrong_pod(rig, watching=True)
    rig.sandbox.reset()
    swept = _nodes_with_a_wrong_pod(rig, watching=False)
    return [
        BenchmarkRow(
            f"Nodes that take a wrong pod, of {POOL_SIZE} with no hook and no gate",
            f"{watched}; {swept} with only the sweep",
            "none",
            # If no pod landed in the baseline either, the run would show nothing.
            met=watched == 0 and swept > 0,
        )
    ]


def _nodes_with_a_wrong_pod(rig: Rig, *, watching: bool) -> int:
    sandbox, cluster = rig.sandbox, rig.sandbox.cluster
    sandbox.tag_cluster(roles="@pool-name", taints=f"if:pool=gpu {TAINT}")
    instances = sandbox.node_group("gpu", hooked=False).launch_many(POOL_SIZE)
    starts = _spread(instances, POOL_SPREAD_SECONDS)

    with sandbox.plane.scheduling():
        # Each pod is tied to one Node, or they would all land on the first that is open.
        tolerations = [{"key": "dedicated", "operator": "Exists"}]
        for instance in instances:
            selector = {HOSTNAME: instance.node_name}
            cluster.create_pod(f"wrong-{instance.id}", nodeSelector=selector)
            cluster.create_pod(f"right-{instance.id}", nodeSelector=selector, tolerations=tolerations)
        wait_for_scheduling(cluster)

        agenda = sched.scheduler()
        if watching:
            launches = _deliver(rig, [(second, each.running_event) for each, second in starts.items()])
        else:
            agenda.enter(POOL_BOOT_SECONDS + SWEEP_DELAY_SECONDS, 0, rig.function("sweep"))
        for instance, second in starts.items():
            agenda.enter(second + POOL_BOOT_SECONDS, 0, _register_not_ready, (instance,))
            agenda.enter(second + POOL_BOOT_SECONDS + READY_SECONDS, 0, _turn_ready, (cluster, instance))
        agenda.run()
        if watching:
            launches.result()
        wait_for(lambda: _landed(cluster, "right") == POOL_SIZE, "the pods that tolerate the taint")

    if any(TAINT not in instance.node.taints for instance in instances):
        raise SandboxError("A Node never got its taint.")
    return _landed(cluster, "wrong")


def _register_not_ready(instance: SandboxInstance) -> None:
    instance.register(labels={HOSTNAME: instance.node_name}, status=_status(ready=False))


def _turn_ready(cluster: SandboxCluster, instance: SandboxInstance) -> None:
    name = instance.node_name
    cluster.request("PATCH", f"{NODES}/{name}/status", {"status": _status(ready=True)}, as_node=name)


def _status(*, ready: bool) -> Json:
    now = datetime.now(UTC).isoformat()
    return {"conditions": [{"type": "Ready", "status": str(ready), "lastHeartbeatTime": now}]}


def _landed(cluster: SandboxCluster, kind: str) -> int:
    return sum(bool(node) for pod, node in cluster.placements().items() if pod.startswith(kind))


def watch_cost(rig: Rig) -> list[BenchmarkRow]:
    hooks_alone = _lambda_seconds(rig, watching=False)
    rig.sandbox.reset()
    watched = _lambda_seconds(rig, watching=True)
    ratio = watched / hooks_alone
    return [
        BenchmarkRow(
            f"An unbatched burst of {HOOKED} hooked instances, beside {UNRELATED} unrelated ones "
            f"and {OTHER_CLUSTER} of another cluster",
            f"{watched:,.0f} Lambda-seconds; the hooks alone {hooks_alone:,.0f}; ratio {ratio:.2f}",
            f"ratio at most {MOST_COST}",
            met=ratio <= MOST_COST,
        )
    ]


def _lambda_seconds(rig: Rig, *, watching: bool) -> float:
    sandbox = rig.sandbox
    groups = [sandbox.group(f"g{number}", roles="gpu", taints=TAINT) for number in range(10)]
    hooked = [groups[number % len(groups)].launch() for number in range(HOOKED)]
    unrelated = [sandbox.instance({"Name": "build-agent"}) for _ in range(UNRELATED)]
    other_group = sandbox.group("theirs", hooked=False, roles="gpu", taints=TAINT)
    other_group.tag({"eks:cluster-name": "another"}, propagate=True)
    theirs = other_group.launch_many(OTHER_CLUSTER)
    Replay(sandbox.aws)

    starts = _spread(hooked, BURST_SPREAD_SECONDS)
    events = [(second, instance.event) for instance, second in starts.items()]
    if watching:
        for instances in (hooked, unrelated, theirs):
            for instance, second in _spread(instances, BURST_SPREAD_SECONDS).items():
                events.append((second, instance.running_event))

    launches = _deliver(rig, events)
    agenda = sched.scheduler()
    for instance, second in starts.items():
        agenda.enter(second + BURST_BOOT_SECONDS, 0, instance.register)
    agenda.run()
    results = launches.result().results

    if any(each.state != "InService" or each.node.roles != {"gpu"} for each in hooked):
        raise SandboxError(
            f"A launch did not finish. The reasons were {set(launches.result().reasons.values())}."
        )
    return sum(float(result["seconds"]) for result in results)


def _spread(instances: list[SandboxInstance], seconds: float) -> dict[SandboxInstance, float]:
    """Give each instance the second at which it starts."""
    return {instance: seconds * place / len(instances) for place, instance in enumerate(instances)}


def _deliver(rig: Rig, events: list[tuple[float, Json]]) -> Future[Response]:
    """Start to deliver each event at its second, counted from this call's return."""
    crowd = rig.function("launch", CROWD)
    crowd({"runtimes": min(len(events), HOOKED)})
    return crowd.start({"events": sorted(events, key=lambda pair: pair[0])})
