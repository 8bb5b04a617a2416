"""Many launches at once, in batches."""

import time

from benchmarks.rig import BenchmarkRow, Rig
from node_labeler_cli.sandbox.functions import sqs_batch

LAUNCHES = 1000
BATCH = 100
ARRIVAL_SECONDS = 30


def bursts(rig: Rig) -> list[BenchmarkRow]:
    sandbox = rig.sandbox
    groups = [sandbox.group(f"g{n}", roles="gpu", taints="dedicated=gpu:NoSchedule") for n in range(10)]
    instances = [groups[n % len(groups)].launch() for n in range(LAUNCHES)]
    for count, start in enumerate(range(0, LAUNCHES, BATCH), 1):
        batch = instances[start : start + BATCH]
        function = rig.function("launch")  # Cold each time, as in a real burst.
        run = function.start(sqs_batch(instance.event for instance in batch))
        sandbox.wait_for_watch(count)
        for instance in batch:
            instance.register()
        run.result()
        function.close()

    labelled = {node.name for node in sandbox.cluster.nodes() if node.roles == {"gpu"}}
    done = sum(each.state == "InService" and each.node_name in labelled for each in instances)
    aws = sandbox.aws.count() / LAUNCHES
    nodes = sum(request.endswith(" nodes") for request in sandbox.cluster.audit()) / LAUNCHES
    return [
        BenchmarkRow(
            f"{LAUNCHES:,} launches in batches of {BATCH}",
            f"{done:,} labelled and in service; {aws:.2f} AWS calls and {nodes:.2f} Node requests each",
            "all in service; at most 1.2 calls and 1.3 requests",
            met=done == LAUNCHES and aws <= 1.2 and nodes <= 1.3,
        )
    ]


def trickle(rig: Rig) -> list[BenchmarkRow]:
    """A batch whose Nodes come so slowly that its tags grow stale several times."""
    sandbox = rig.sandbox
    groups = [sandbox.group(f"g{n}", roles="gpu", taints="dedicated=gpu:NoSchedule") for n in range(10)]
    instances = [groups[n % len(groups)].launch() for n in range(BATCH)]
    run = rig.function("launch").start(sqs_batch(instance.event for instance in instances))
    sandbox.wait_for_watch()
    started = time.monotonic()
    for position, instance in enumerate(instances, 1):
        time.sleep(max(0, started + ARRIVAL_SECONDS * position / BATCH - time.monotonic()))
        instance.register(gated=position % 2 == 0)
    run.result()

    labelled = {node.name for node in sandbox.cluster.nodes() if node.roles == {"gpu"} and not node.gated}
    done = sum(each.state == "InService" and each.node_name in labelled for each in instances)
    aws = sandbox.aws.count() / BATCH
    return [
        BenchmarkRow(
            f"A batch of {BATCH} whose Nodes arrive over {ARRIVAL_SECONDS} s",
            f"{done} labelled and in service; {aws:.2f} AWS calls each",
            "all in service; at most 1.3 calls",
            met=done == BATCH and aws <= 1.3,
        )
    ]
