"""Launches while one outside call in five fails, events go astray, and the cluster has a bad day.

Meanwhile one group's tags are edited, a webhook drops another's taint, and a typo holds a third.

The seed fixes which faults come and in what order. Which call meets each is up to the threads.
"""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import cycle

from urllib3.exceptions import HTTPError

from benchmarks.promises import FRESH, RIVAL, Auditor, Breach
from benchmarks.rig import approval
from node_labeler_cli.sandbox import Sandbox, faults
from node_labeler_cli.sandbox.boundary import BoundaryCall, Forward, Interceptor
from node_labeler_cli.sandbox.certificates import Authority
from node_labeler_cli.sandbox.cluster import ApiRefusal
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.fleet import SandboxGroup, SandboxInstance
from node_labeler_cli.sandbox.functions import Function, LocalFunction, sqs_batch
from node_labeler_cli.sandbox.server import HttpReply

FAILURE_RATE = 0.2
MOST_SWEEPS = 10
TAINT = "dedicated=gpu:NoSchedule"
FOREIGN = "theirs:NoSchedule"
FEW = 4
"""The size of the group whose tags are edited, and of the one whose taint a webhook drops."""
HELD_TIMEOUT = 170
"""A third of this is under a minute, so each held instance is due a heartbeat in every sweep."""

_HOOKED = {"webhook": "drops"}

_AWS_FAULTS = [
    faults.throttle,
    faults.throttle,
    faults.aws_error("InternalFailure", status=500),
    faults.cut_reply,
]
_KUBE_FAULTS = [faults.kube_status(429, retry_after=1), faults.kube_status(503), faults.cut, faults.cut_reply]


@dataclass
class ChaosTally:
    in_service: int = 0
    early: int = 0
    """Hooks answered before their Node was labelled."""
    abandoned: int = 0
    foreign_lost: int = 0
    calls: int = 0
    faults: int = 0
    sweeps: int = 0
    breaches: dict[str, int] = field(default_factory=dict)
    """For each way in which a promise was broken, the number of Nodes."""


class Chaos:
    def __init__(self, sandbox: Sandbox, seed: int, *, hangs: int = 0, held: int = 110) -> None:
        self._sandbox = sandbox
        self._random = random.Random(seed)
        self._proxy = sandbox.proxy()
        self._hangs = hangs
        self._held = held
        self._failing = False
        self._rivalled: set[str] = set()
        self._tally = ChaosTally()
        self._auditor = Auditor(sandbox)
        self._upsets = cycle(
            [
                self._restart_api_server,
                self._rotate_ca,
                self._proxy.expire_tokens,
                self._proxy.cut_connections,
            ]
        )
        sandbox.aws.intercept("autoscaling:CompleteLifecycleAction", self._auditor.check_completion)
        sandbox.aws.intercept("*", self._sometimes(_AWS_FAULTS))
        self._proxy.intercept("patch nodes", self._rival)
        self._proxy.intercept("*", self._sometimes(_KUBE_FAULTS))
        self._proxy.intercept("*", self._auditor.check_request)

    def run(self, function: Callable[[str], Function], launches: int, batch: int) -> ChaosTally:
        sandbox, auditor = self._sandbox, self._auditor
        gpu, edited, dropped, typo = map(self._group, ["gpu", "edited", "dropped", "typo"])
        launch, sweep = function("launch"), function("sweep")
        self._add_bystanders(launch)
        instances, late = auditor.launch(gpu, launches), auditor.launch(edited, FEW)
        rejected = auditor.launch(dropped, FEW)

        with sandbox.webhook(drop_taints=["dedicated"], selector=_HOOKED):
            self._failing = True
            for instance in rejected:
                auditor.register(instance, _HOOKED, FOREIGN, gated=True)
            batches = [instances[start : start + batch] for start in range(0, launches, batch)]
            self._launch(launch, batches[:-1], rejected)
            with self._edit_during_wait(function("launch"), edited, late):
                twin = sweep.start()
                self._launch(launch, batches[-1:], [])
                twin.result()
            held = self._hold(typo)
            self._tally.sweeps = self._sweep_until_finished(sweep, [*instances, *late])
            self._tally.in_service = launches - len(self._unfinished(instances))

            # Only the faults of single groups remain, so one sweep must do the work of all the others.
            self._failing = False
            edited.tag(approve=approval("second dedicated=second:NoSchedule"))
            auditor.tag(edited, "third", TAINT)
            (newcomer,) = auditor.launch(gpu, 1)
            self._register(newcomer)
            self._check_one_sweep(sweep, healthy=[newcomer, *late], held=held)

        auditor.tag(typo, "gpu", TAINT)
        everyone = [*instances, *late, *rejected, *held, newcomer]
        self._sweep_until_finished(sweep, everyone)
        for name in self._unfinished(everyone):
            auditor.note(Breach.UNFINISHED, name)
        sweep()  # Nothing differs now, so the auditor objects to any write.
        return self._count()

    def _group(self, name: str) -> SandboxGroup:
        group = self._sandbox.group(name)
        self._auditor.tag(group, "gpu", TAINT)
        return group

    def _register(self, instance: SandboxInstance, *, gated: bool = True) -> None:
        self._auditor.register(instance, {"theirs": "1"}, FOREIGN, gated=gated)

    def _add_bystanders(self, launch: Function) -> None:
        """Two serving Nodes whose tags are edited, an impostor, and a group that is none of ours."""
        sandbox = self._sandbox
        serving, mistaken = self._group("serving"), self._group("mistaken")
        for group in (serving, mistaken):
            (instance,) = self._auditor.launch(group, 1)
            self._register(instance)
            launch(instance.event)
        self._auditor.edit_without_approval(mistaken)
        self._auditor.tag(serving, "gpu", f"{TAINT} evict:NoExecute")

        victim = sandbox.group("claimed", hooked=False, roles="admin").launch()
        sandbox.cluster.register("impostor", provider_id=victim.provider_id, address=victim.address)

        sandbox.group("theirs", hooked=False).launch(into_pool=True)
        sandbox.aws.intercept("autoscaling:DescribeWarmPool", faults.aws_error("AccessDenied", status=403))

    def _launch(
        self, launch: Function, batches: list[list[SandboxInstance]], present: list[SandboxInstance]
    ) -> None:
        """Each batch meets one upset half way. The events of `present` come with the first batch."""
        for members in batches:
            # One event in ten is lost and one comes twice, in no order.
            events = [each.event for each in members for _ in range(self._random.choice([0, 2, *[1] * 8]))]
            events += [each.event for each in present if members is batches[0]]
            run = launch.start(sqs_batch(self._random.sample(events, len(events))))
            for position, instance in enumerate(members):
                self._register(instance)
                if position == len(members) // 2:
                    next(self._upsets)()
            run.result()

    @contextmanager
    def _edit_during_wait(
        self, launch: Function, group: SandboxGroup, instances: list[SandboxInstance]
    ) -> Iterator[None]:
        """The group's tags change under a waiting launch, whose Nodes come once the old tags are stale."""
        clock, watches = self._sandbox.clock, self._proxy.count("watch nodes")
        run = launch.start(sqs_batch(each.event for each in instances))
        wait_for(lambda: run.done() or self._proxy.count("watch nodes") > watches, "the launch to wait", 300)
        self._auditor.tag(group, "second", "dedicated=second:NoSchedule")
        stale = clock() + FRESH + timedelta(seconds=1)
        yield
        if isinstance(launch, LocalFunction):
            clock.advance(seconds=FRESH.total_seconds() + 1)
        time.sleep(max(0, (stale - clock()).total_seconds()))
        for position, instance in enumerate(instances):
            self._register(instance, gated=position % 2 == 0)
        run.result()

    def _hold(self, group: SandboxGroup) -> list[SandboxInstance]:
        group.tag(taints="dedicated=gpu:NoSchedul")
        group.hook(timeout=HELD_TIMEOUT)
        instances = self._auditor.launch(group, self._held)
        for instance in instances:
            self._register(instance)
        return instances

    def _check_one_sweep(
        self, sweep: Function, healthy: list[SandboxInstance], held: list[SandboxInstance]
    ) -> None:
        calls = self._sandbox.aws.calls
        start = len(calls)
        sweep()
        for name in self._unfinished(healthy):
            self._auditor.note(Breach.STARVED, name)
        beats = {call.params.get("InstanceId") for call in calls[start:] if call.action.endswith("Heartbeat")}
        for instance in held:
            self._auditor.note(Breach.NO_HEARTBEAT, instance.node_name, when=instance.id not in beats)

    def _sweep_until_finished(self, sweep: Function, instances: list[SandboxInstance]) -> int:
        for done in range(MOST_SWEEPS):
            if not self._unfinished(instances):
                return done
            sweep()
        return MOST_SWEEPS

    def _unfinished(self, instances: list[SandboxInstance]) -> list[str]:
        nodes = {node.name: node for node in self._sandbox.cluster.nodes()}
        return [
            each.node_name
            for each in instances
            if each.state != "InService" or not self._auditor.is_current(nodes[each.node_name])
        ]

    def _count(self) -> ChaosTally:
        tally = self._tally
        tally.breaches = {kind.value: len(names) for kind, names in self._auditor.breaches.items()}
        tally.early = tally.breaches.get(Breach.EARLY, 0)
        tally.abandoned = tally.breaches.get(Breach.ABANDONED, 0)
        tally.foreign_lost = tally.breaches.get(Breach.FOREIGN_LOST, 0)
        return tally

    def _sometimes(self, choices: Sequence[Interceptor]) -> Interceptor:
        def interceptor(call: BoundaryCall, forward: Forward) -> HttpReply:
            if not self._failing:
                return forward()
            self._tally.calls += 1
            if self._random.random() >= FAILURE_RATE:
                return forward()
            self._tally.faults += 1
            if self._hangs and self._random.random() < 0.02:
                self._hangs -= 1
                return faults.hang()
            possible = list(choices)
            if call.action in {"ec2:DescribeInstances", "autoscaling:DescribeAutoScalingGroups"}:
                possible.append(faults.empty_page)
            elif "watch" in call.params:
                possible.append(faults.watch_expired)
            return self._random.choice(possible)(call, forward)

        return interceptor

    def _rival(self, call: BoundaryCall, forward: Forward) -> HttpReply:
        name = call.request.target.partition("?")[0].rpartition("/")[2]
        if self._failing and name not in self._rivalled and self._random.random() < 0.1:
            with suppress(ApiRefusal, HTTPError):  # The API server may be restarting.
                self._sandbox.cluster.taint(name, add=RIVAL)
                self._auditor.expect_rival(name)
                self._rivalled.add(name)
        return forward()

    def _restart_api_server(self) -> None:
        with self._sandbox.plane.outage():
            pass

    def _rotate_ca(self) -> None:
        authority = Authority()
        self._sandbox.aws.point_cluster_at(self._proxy.url, authority.certificate)
        self._proxy.present(authority)
