"""What it costs a sweep to read the cluster's managed node groups, and whether EKS's quota allows it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.canned import GROUPS, Canned, CannedFleet
from benchmarks.fleet import SMALL, register_all
from benchmarks.rig import BenchmarkRow, Rig
from node_labeler_cli.sandbox import SandboxError
from node_labeler_cli.sandbox.account import ACCOUNT, CLUSTER, terraform_name
from node_labeler_cli.sandbox.boundary import BoundaryCall, Forward
from node_labeler_cli.sandbox.functions import Function, ProcessFunction
from node_labeler_cli.sandbox.manners import RateLimit
from node_labeler_cli.sandbox.server import HttpReply

ROUND_TRIP_SECONDS = 0.1
SWEEPS = 3
MANY = 150
QUOTA, OTHERS_SHARE = 10, 3
"""These are calls a second."""


class _DistantEks:
    """Delays each call as a network would, and notes the most that were open at once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open = 0
        self.most_open = 0

    def __call__(self, _: BoundaryCall, forward: Forward) -> HttpReply:
        with self._lock:
            self._open += 1
            self.most_open = max(self.most_open, self._open)
        time.sleep(ROUND_TRIP_SECONDS)
        with self._lock:
            self._open -= 1
        return forward()


def node_groups(rig: Rig) -> list[BenchmarkRow]:
    reading = _label_fleet(rig)
    eks = _DistantEks()
    rig.sandbox.aws.intercept("eks:DescribeNodegroup", eks)
    return [_quiet(rig, reading, eks), _within_quota(rig, reading)]


def _quiet(rig: Rig, reading: Function, eks: _DistantEks) -> BenchmarkRow:
    sandbox, not_reading = rig.sandbox, rig.function("sweep", ReadClusterTags="false")
    not_reading()  # Its first sweep also looks up the cluster's endpoint.

    def calls(function: Function) -> int:
        sandbox.aws.calls.clear()
        if results := function().results:
            raise SandboxError(f"The sweep was not quiet: {results[0]}")
        return sandbox.aws.count()

    sandbox.cluster.clear_audit()
    without, with_sources = calls(not_reading), calls(reading)
    writes = sum(request != "list nodes" for request in sandbox.cluster.audit())
    return BenchmarkRow(
        f"Quiet sweep of {GROUPS} managed node groups under one cluster tag",
        f"{writes} writes; {with_sources} AWS calls, against {without} with `ReadClusterTags=false`; "
        f"{eks.most_open} at once",
        f"no write; at most {GROUPS + 1} more calls, side by side",
        met=not writes and with_sources - without <= GROUPS + 1 and eks.most_open > 1,
    )


def _within_quota(rig: Rig, sweep: ProcessFunction) -> BenchmarkRow:
    """Each new node group has an instance that is ready, and whose event was lost."""
    ready = [rig.sandbox.node_group(f"new-{number}").launch() for number in range(MANY - GROUPS)]
    for instance in ready:
        instance.register(gated=True)
    quota = RateLimit(QUOTA, burst=QUOTA)
    rig.sandbox.aws.intercept("eks:DescribeNodegroup", quota)
    sweep.output.clear()
    seconds, released = [], []
    with _another_caller(quota):
        for _ in range(SWEEPS):
            started = time.perf_counter()
            sweep()
            seconds.append(time.perf_counter() - started)
            released.append(sum(each.state == "InService" for each in ready))
    completed = sum(sum(each.get("SweepsCompleted", [])) for each in sweep.metrics)
    return BenchmarkRow(
        f"{MANY} managed node groups, at {QUOTA} calls a second, of which another caller uses {OTHERS_SHARE}",
        f"{completed:.0f} of {SWEEPS} sweeps completed, the longest {max(seconds):.0f} s; "
        f"{quota.throttled} of {quota.calls} calls throttled; "
        f"{released[0]} of {len(ready)} ready instances released by the first",
        "every sweep; at most a tenth throttled; all released",
        met=completed == SWEEPS and quota.throttled <= quota.calls / 10 and released[0] == len(ready),
    )


@contextmanager
def _another_caller(quota: RateLimit) -> Iterator[None]:
    done = threading.Event()

    def keep_calling() -> None:
        while not done.wait(1 / OTHERS_SHARE):
            quota.admits()

    threading.Thread(target=keep_calling, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _label_fleet(rig: Rig) -> ProcessFunction:
    """Return a warm sweep function that has given every Node its pool's role."""
    sandbox, canned = rig.sandbox, CannedFleet(rig.sandbox)
    canned.managed = True
    with sandbox.aws.backend():
        for number in range(GROUPS):
            name = terraform_name(_pool(Canned(number)))
            sandbox.aws.eks_backend.create_nodegroup(
                CLUSTER, f"arn:aws:iam::{ACCOUNT}:role/nodes", name, [sandbox.aws.subnet_id]
            )
    sandbox.tag_cluster(roles="@pool-name")
    instances = canned.grow_to(SMALL)
    register_all(sandbox.cluster, instances)
    function = rig.function("sweep")
    function()
    roles = {node.name: node.roles for node in sandbox.cluster.nodes()}
    if roles != {each.name: {_pool(each)} for each in instances}:
        raise SandboxError(f"The sweep did not label every Node: {function.output[-3:]}")
    return function


def _pool(instance: Canned) -> str:
    return f"managed-{instance.group}"
