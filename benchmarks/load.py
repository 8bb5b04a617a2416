"""What the functions ask of the API server, and how a sweep's work grows with the number of labels."""

from statistics import median

from benchmarks.canned import Canned, CannedFleet
from benchmarks.fleet import MOST_SWEEPS, register_all
from benchmarks.rig import BenchmarkRow, Rig
from node_labeler_cli.sandbox import Sandbox, SandboxError
from node_labeler_cli.sandbox.cluster import NODES
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.functions import Function, sqs_batch
from node_labeler_cli.sandbox.proxy import Proxy

OTHER_NODES = 500
WAIT_SECONDS = 12
"""Long enough for the batch's tags to grow stale."""
SWEPT_NODES = 500
MANY_LABELS = 100
QUIET_SWEEPS = 5


def launch_load(rig: Rig) -> list[BenchmarkRow]:
    """A batch and a lone launch wait side by side, each behind its own proxy, while other Nodes change."""
    sandbox = rig.sandbox
    others = [Canned(number) for number in range(OTHER_NODES)]
    register_all(sandbox.cluster, others)
    group = sandbox.group("gpu", roles="gpu", taints="dedicated=gpu:NoSchedule")
    lone, absent, *joining = group.launch_many(5)
    unknown = absent.event | {"detail": absent.event["detail"] | {"EC2InstanceId": "i-0123456789abcdef0"}}
    unknown["detail"]["LifecycleActionToken"] = "00000000-0000-4000-8000-000000000000"

    batch_proxy = sandbox.proxy()
    events = [unknown, absent.event, *(instance.event for instance in joining)]
    batch = rig.function("launch", WaitSeconds=WAIT_SECONDS).start(sqs_batch(events))
    wait_for(lambda: batch_proxy.count("watch nodes"), "the batch to watch Nodes")
    lone_proxy = sandbox.proxy()
    run = rig.function("launch").start(lone.event)
    wait_for(lambda: lone_proxy.count("watch nodes"), "the lone launch to watch Nodes")

    for instance in joining:
        instance.register()
    for other in others:
        sandbox.cluster.label(other.name, {"example.com/changed": "true"})
    lone.register()
    responses = [run.result(), batch.result()]
    if any(each.state != "InService" or each.node.roles != {"gpu"} for each in [lone, *joining]):
        raise SandboxError(f"A launch did not finish: {responses}")

    kilobytes = lone_proxy.bytes_sent / 1000
    lists = sum(call.action == "list nodes" and "continue" not in call.params for call in batch_proxy.calls)
    return [
        BenchmarkRow(
            f"A lone launch while {OTHER_NODES} other Nodes change",
            f"{kilobytes:,.0f} KB read",
            "under 100 KB",
            met=kilobytes < 100,
        ),
        BenchmarkRow(
            "A batch in which instances never join",
            f"{lists} lists in a wait of {WAIT_SECONDS} s",
            "one, and one more at the end",
            met=lists <= 2,
        ),
    ]


def sweep_load(rig: Rig) -> list[BenchmarkRow]:
    sandbox = rig.sandbox
    canned = CannedFleet(sandbox)
    register_all(sandbox.cluster, canned.grow_to(SWEPT_NODES))
    labelling = rig.function("sweep")
    _label_all(sandbox, canned, labelling, labels=1)
    proxy = sandbox.proxy()
    sandbox.aws.sizes.clear()
    few_cpu, read = _quiet_sweeps(rig, proxy)
    replies = [each for each in sandbox.aws.sizes if each.action.startswith(("ec2:", "autoscaling:"))]
    aws_read = sum(each.sent for each in replies) / QUIET_SWEEPS
    aws_plain = sum(each.plain for each in replies) / QUIET_SWEEPS
    plain = len(sandbox.plane.get(NODES).data)
    _label_all(sandbox, canned, labelling, labels=MANY_LABELS)
    many_cpu, _ = _quiet_sweeps(rig, proxy)
    return [
        BenchmarkRow(
            f"Bytes that a quiet sweep of {SWEPT_NODES:,} Nodes reads",
            f"{read / 1e6:.2f} MB; one plain list {plain / 1e6:.2f} MB; ratio {read / plain:.2f}",
            "ratio at most 0.2",
            met=read <= 0.2 * plain,
        ),
        BenchmarkRow(
            "Bytes that it reads from EC2 and Auto Scaling",
            f"{aws_read / 1e6:.2f} MB; plain {aws_plain / 1e6:.2f} MB; ratio {aws_read / aws_plain:.2f}",
            "ratio at most 0.15",
            met=aws_read <= 0.15 * aws_plain,
        ),
        BenchmarkRow(
            f"Its CPU with {MANY_LABELS} labels on each Node",
            f"{many_cpu:.2f} s; with one label {few_cpu:.2f} s; ratio {many_cpu / few_cpu:.2f}",
            "ratio at most 2",
            met=many_cpu <= 2 * few_cpu,
        ),
    ]


def _label_all(sandbox: Sandbox, canned: CannedFleet, sweep: Function, labels: int) -> None:
    keys = [f"example.com/key-{n}" for n in range(labels)]
    # A tag's value holds 256 characters, which is room for ten of these.
    canned.tags = {
        f"node-labeler:labels:{start}": " ".join(f"{key}=yes" for key in keys[start : start + 10])
        for start in range(0, labels, 10)
    }
    for _ in range(MOST_SWEEPS):
        sweep()
        if not sandbox.cluster.request("GET", f"{NODES}?labelSelector=!{keys[-1]}")["items"]:
            return
    raise SandboxError(f"{MOST_SWEEPS} sweeps did not give each Node its {labels} labels.")


def _quiet_sweeps(rig: Rig, proxy: Proxy) -> tuple[float, int]:
    """The median CPU time of a sweep, and the most bytes that one read."""
    function, cpu, read = rig.function("sweep"), [], []
    proxy.calls.clear()
    for _ in range(QUIET_SWEEPS):
        before = proxy.bytes_sent
        response = function()
        if response.results or proxy.count("patch nodes") or proxy.bytes_sent == before:
            raise SandboxError(f"The sweep was not a quiet one: {function.output[-3:]}")
        cpu.append(function.cpu_seconds)
        read.append(proxy.bytes_sent - before)
    function.close()
    return median(cpu), max(read)
