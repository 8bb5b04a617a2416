"""Launches while one outside call in five fails, events go astray, and the cluster has a bad day.

The seed fixes which faults come and in what order. Which call meets each is up to the threads.
"""

import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from urllib3.exceptions import HTTPError

from node_labeler_sandbox import Sandbox, faults
from node_labeler_sandbox.boundary import Call, Forward, Interceptor
from node_labeler_sandbox.certificates import Authority
from node_labeler_sandbox.cluster import Refused
from node_labeler_sandbox.fleet import Instance
from node_labeler_sandbox.functions import Function, sqs_batch
from node_labeler_sandbox.server import Reply

FAILURE_RATE = 0.2
MOST_SWEEPS = 10
TAINT = "dedicated=gpu:NoSchedule"
FOREIGN = "theirs:NoSchedule"

_AWS_FAULTS = [
    faults.throttle,
    faults.throttle,
    faults.aws_error("InternalFailure", status=500),
    faults.cut_reply,
]
_KUBE_FAULTS = [faults.kube_status(429, retry_after=1), faults.kube_status(503), faults.cut, faults.cut_reply]


@dataclass
class Tally:
    in_service: int = 0
    early: int = 0
    """Hooks answered before their Node was labelled."""
    abandoned: int = 0
    foreign_lost: int = 0
    calls: int = 0
    faults: int = 0
    sweeps: int = 0


class Chaos:
    def __init__(self, sandbox: Sandbox, seed: int, *, hangs: int = 0) -> None:
        self._sandbox = sandbox
        self._random = random.Random(seed)
        self._proxy = sandbox.proxy()
        self._hangs = hangs
        self._by_handle: dict[str, Instance] = {}
        self._rivalled: set[str] = set()
        self._tally = Tally()
        sandbox.aws.intercept("autoscaling:CompleteLifecycleAction", self._check_completion)
        sandbox.aws.intercept("*", self._sometimes(_AWS_FAULTS))
        self._proxy.intercept("patch nodes", self._rival)
        self._proxy.intercept("*", self._sometimes(_KUBE_FAULTS))

    def run(self, function: Callable[[str], Function], launches: int, batch: int) -> Tally:
        sandbox = self._sandbox
        instances = sandbox.group("gpu", roles="gpu", taints=TAINT).launch_many(launches)
        for instance in instances:
            self._by_handle |= dict.fromkeys(
                [instance.id, instance.event["detail"]["LifecycleActionToken"]], instance
            )
        launch = function("launch")
        upsets = [
            self._restart_api_server,
            self._rotate_ca,
            self._proxy.expire_tokens,
            self._proxy.cut_connections,
        ]
        for index, start in enumerate(range(0, launches, batch)):
            members = instances[start : start + batch]
            # One event in ten is lost and one comes twice, in no order.
            events = [each.event for each in members for _ in range(self._random.choice([0, 2, *[1] * 8]))]
            run = launch.start(sqs_batch(self._random.sample(events, len(events))))
            for position, instance in enumerate(members):
                instance.register(gated=True, labels={"theirs": "1"}, taints=[FOREIGN])
                if position == len(members) // 2:
                    upsets[index % len(upsets)]()
            run.result()

        sweep = function("sweep")
        while self._tally.sweeps < MOST_SWEEPS and any(each.state != "InService" for each in instances):
            sweep()
            self._tally.sweeps += 1
        nodes = {node.name: node for node in sandbox.cluster.nodes()}
        for instance in instances:
            node = nodes[instance.node_name]
            theirs = {FOREIGN, *(["rival:NoSchedule"] if node.name in self._rivalled else [])}
            self._tally.in_service += (
                instance.state == "InService" and node.roles == {"gpu"} and not node.gated
            )
            self._tally.foreign_lost += "theirs" not in node.labels or not theirs <= node.taints
        return self._tally

    def _sometimes(self, choices: Sequence[Interceptor]) -> Interceptor:
        def interceptor(call: Call, forward: Forward) -> Reply:
            self._tally.calls += 1
            if self._random.random() >= FAILURE_RATE:
                return forward()
            self._tally.faults += 1
            if self._hangs and self._random.random() < 0.02:
                self._hangs -= 1
                return faults.hang()
            paged = call.action in {"ec2:DescribeInstances", "autoscaling:DescribeAutoScalingGroups"}
            extra = [faults.empty_page] if paged else [faults.watch_expired] if "watch" in call.params else []
            return self._random.choice([*choices, *extra])(call, forward)

        return interceptor

    def _rival(self, call: Call, forward: Forward) -> Reply:
        name = call.request.target.partition("?")[0].rpartition("/")[2]
        if name not in self._rivalled and self._random.random() < 0.1:
            with suppress(Refused, HTTPError):  # The API server may be restarting.
                self._sandbox.cluster.taint(name, add="rival:NoSchedule")
                self._rivalled.add(name)
        return forward()

    def _check_completion(self, call: Call, forward: Forward) -> Reply:
        instance = self._by_handle[call.params.get("LifecycleActionToken") or call.params["InstanceId"]]
        self._tally.abandoned += call.params["LifecycleActionResult"] != "CONTINUE"
        try:
            node = instance.node
        except HTTPError:
            return faults.throttle(call, forward)  # The API server is down: let none through unchecked.
        except Refused as refusal:
            self._tally.early += refusal.status == 404
            return faults.throttle(call, forward)
        self._tally.early += node.roles != {"gpu"} or TAINT not in node.taints
        return forward()

    def _restart_api_server(self) -> None:
        with self._sandbox.plane.outage():
            pass

    def _rotate_ca(self) -> None:
        authority = Authority()
        self._sandbox.aws.point_cluster_at(self._proxy.url, authority.certificate)
        self._proxy.present(authority)
