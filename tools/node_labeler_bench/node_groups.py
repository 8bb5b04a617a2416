"""What it costs a quiet sweep to read the cluster's tags and its managed node groups."""

import threading
import time

from node_labeler_bench.canned import GROUPS, Canned, CannedFleet
from node_labeler_bench.fleet import MOST_SWEEPS, SMALL, register_all
from node_labeler_bench.rig import Rig, Row
from node_labeler_sandbox import SandboxError
from node_labeler_sandbox.account import ACCOUNT, CLUSTER, terraform_name
from node_labeler_sandbox.boundary import Call, Forward
from node_labeler_sandbox.functions import Function
from node_labeler_sandbox.server import Reply

ROUND_TRIP_SECONDS = 0.1
SWEEPS = 3


class _DistantEks:
    """Delays each call as a network would, and notes the most that were open at once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open = 0
        self.most_open = 0

    def __call__(self, _: Call, forward: Forward) -> Reply:
        with self._lock:
            self._open += 1
            self.most_open = max(self.most_open, self._open)
        time.sleep(ROUND_TRIP_SECONDS)
        with self._lock:
            self._open -= 1
        return forward()


def node_groups(rig: Rig) -> list[Row]:
    sandbox = rig.sandbox
    reading, not_reading = _label_fleet(rig), rig.function("sweep")
    not_reading()  # Its first sweep also looks up the cluster's endpoint.
    eks = _DistantEks()
    sandbox.aws.intercept("eks:DescribeNodegroup", eks)

    def calls(function: Function) -> int:
        sandbox.aws.calls.clear()
        if results := function().results:
            raise SandboxError(f"The sweep was not quiet: {results[0]}")
        return sandbox.aws.count()

    sandbox.cluster.clear_audit()
    without = calls(not_reading)
    most = max(calls(reading) for _ in range(SWEEPS))
    writes = sum(request != "list nodes" for request in sandbox.cluster.audit())
    return [
        Row(
            f"Quiet sweep of {GROUPS} managed node groups under one cluster tag",
            f"{writes} writes; {most} AWS calls, against {without} without `ReadClusterTags`; "
            f"{eks.most_open} at once",
            f"no write; at most {GROUPS + 1} more calls, side by side",
            met=not writes and most - without <= GROUPS + 1 and eks.most_open > 1,
        )
    ]


def _label_fleet(rig: Rig) -> Function:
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
    register_all(sandbox, instances)
    function = rig.function("sweep", ReadClusterTags="true")
    busy = all(function().results for _ in range(MOST_SWEEPS))
    roles = {node.name: node.roles for node in sandbox.cluster.nodes()}
    if busy or roles != {each.name: {_pool(each)} for each in instances}:
        raise SandboxError(f"The sweeps did not converge: {function.output[-3:]}")
    return function


def _pool(instance: Canned) -> str:
    return f"managed-{instance.group}"
