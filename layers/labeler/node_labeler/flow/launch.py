"""Take starting instances from their events to service. They share reads and a watch, but finish alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue

from node_labeler.assess import IN_POOL, NAME_LAG, NO_TAGS, NOT_SHOWN, TAG_LAG, Outcome, Subject, missing_data
from node_labeler.flow.arrivals import arrivals
from node_labeler.flow.labeler import HOOK_SECONDS, Labeler
from node_labeler.flow.workers import Workers
from node_labeler.identity import Claims, IdentityRule
from node_labeler.model import Launch
from node_labeler.reasons import Failure, Reason
from node_labeler.timing import Deadline, pauses

LAST_LOOK_SECONDS = 20
"""Kept back from the wait, for the complete list that explains a Node's absence."""

_NO_NODE_YET = {Reason.NODE_NOT_FOUND, Reason.IDENTITY_MISMATCH}


def run_launches(
    labeler: Labeler, launches: Sequence[Launch], deadline: Deadline, report: Callable[[Outcome], None]
) -> None:
    """Reports one outcome for each launch, as soon as it is known."""
    with Workers() as workers:
        _Batch(labeler, workers, deadline, report).run(launches)


class _Batch:
    """An instance is first unread, then awaited, then with a worker. Only `run`'s thread moves it on."""

    def __init__(
        self, labeler: Labeler, workers: Workers, deadline: Deadline, report: Callable[[Outcome], None]
    ) -> None:
        self._labeler = labeler
        self._workers = workers
        self._report = report
        self._end = deadline
        self._work = deadline.sparing(HOOK_SECONDS)
        self._wait = self._work.sparing(LAST_LOOK_SECONDS).within(labeler.settings.wait_seconds)
        self._launches: defaultdict[str, list[Launch]] = defaultdict(list)
        self._unread: dict[str, Subject | None] = {}
        self._awaited: dict[str, Subject] = {}
        self._vanished: SimpleQueue[Subject] = SimpleQueue()

    def run(self, launches: Sequence[Launch]) -> None:
        for launch in launches:
            if launch.action and launch.action.entering_pool:
                self._workers.start(
                    self._answer, launch, Outcome(launch.instance_id, Reason.WARM_POOL, IN_POOL)
                )
            else:
                self._launches[launch.instance_id].append(launch)
                self._unread[launch.instance_id] = None
        if not self._unread:
            return
        try:
            rule = self._labeler.rule(self._work)
            self._wait_for_nodes(rule)
            self._last_look(rule)
        except Failure as failure:
            self._fail([*self._unread, *self._awaited], failure)

    def _wait_for_nodes(self, rule: IdentityRule) -> None:
        waits = pauses(first=0.25, longest=8)
        while self._unread or self._awaited:
            self._read(rule)
            # While EC2 lags behind for some, the watch for the others is cut into rounds.
            until = self._wait.within(next(waits)) if self._unread else self._wait
            if self._awaited:
                instances = [subject.instance for subject in self._awaited.values()]
                for instance, claims in arrivals(self._labeler.nodes, rule, instances, until, self._work):
                    self._workers.start(
                        self._finish, replace(self._awaited.pop(instance.id), claims=claims), rule
                    )
            if self._unread:
                until.sleep(until.left)
            if not self._unread or self._wait.passed:
                self._workers.wait()
            while not self._vanished.empty():
                subject = self._vanished.get()
                self._awaited[subject.instance.id] = subject
            if self._wait.passed:
                return

    def _read(self, rule: IdentityRule) -> None:
        try:
            subjects = self._labeler.read(
                {key: self._group_of(key) for key in self._unread}, rule, self._work
            )
        except Failure as failure:
            self._fail(list(self._unread), failure)
            return
        for key, subject in subjects.items():
            now = self._labeler.clock()
            if missing_data(subject, now) and now - subject.instance.created < NAME_LAG:
                self._unread[key] = subject
                continue
            del self._unread[key]
            if outcome := self._without_waiting(subject, rule):
                self._workers.start(self._conclude, outcome)
            else:
                self._awaited[key] = subject

    def _without_waiting(self, subject: Subject, rule: IdentityRule) -> Outcome | None:
        """The outcome, where no Node could change it."""
        labeler, instance, group = self._labeler, subject.instance, subject.group
        outcome = labeler.preview(subject, rule)
        if outcome.reason not in _NO_NODE_YET:
            return outcome
        if self._group_of(instance.id):
            return None
        # EC2 announces every instance in the region, and most are none of our business.
        if not outcome.tagged:
            return replace(outcome, reason=Reason.NO_TAGS, message=NO_TAGS)
        if instance.vpc_id != rule.vpc_id:
            return replace(outcome, reason=Reason.IGNORED, message=f"The instance is not in {rule.vpc_id}.")
        try:
            if group and instance.id in labeler.fleet.warm_pool(group, self._work):
                return replace(outcome, reason=Reason.WARM_POOL, message=IN_POOL)
        except Failure as failure:
            return Outcome.of(failure, instance.id)
        return None

    def _last_look(self, rule: IdentityRule) -> None:
        for key, subject in self._unread.items():
            self._workers.start(
                self._conclude, self._labeler.preview(subject or self._never_shown(key), rule)
            )
        self._unread.clear()
        if not self._awaited:
            return
        claims = Claims(rule, self._labeler.nodes.all(self._work).nodes)
        with suppress(Failure):  # Only to tell a terminated instance from a late one.
            for key, instance in self._labeler.fleet.instances(
                self._awaited, rule.vpc_id, self._work
            ).items():
                if instance.gone:
                    self._awaited[key] = replace(self._awaited[key], instance=instance)
        while self._awaited:
            subject = self._awaited.popitem()[1]
            self._workers.start(
                self._finish, replace(subject, claims=claims.on(subject.instance)), rule, last=True
            )

    def _never_shown(self, key: str) -> Outcome:
        if any(each.time and self._labeler.clock() - each.time > TAG_LAG for each in self._launches[key]):
            return Outcome(
                key, Reason.INSTANCE_GONE, "EC2 does not know the instance; it has been terminated."
            )
        return Outcome(key, Reason.AWS_ERROR, NOT_SHOWN)

    def _finish(self, subject: Subject, rule: IdentityRule, *, last: bool = False) -> None:
        outcome = self._labeler.reconcile(subject, rule, self._work)
        if outcome.reason in _NO_NODE_YET and not last:
            self._vanished.put(subject)  # Deleted under our patch; its kubelet may register it again.
        else:
            self._conclude(outcome)

    def _fail(self, keys: Iterable[str], failure: Failure) -> None:
        for key in keys:
            self._unread.pop(key, None)
            self._awaited.pop(key, None)
            self._workers.start(self._conclude, Outcome.of(failure, key))

    def _conclude(self, outcome: Outcome) -> None:
        for launch in self._launches[outcome.instance or ""]:
            self._answer(launch, outcome)

    def _answer(self, launch: Launch, outcome: Outcome) -> None:
        if launch.action:
            # Heartbeats are the sweep's: only it knows whether the hook would abandon the instance.
            outcome = self._labeler.answer(outcome, launch.action, self._end, heartbeat=False)
        self._report(outcome)

    def _group_of(self, key: str) -> str | None:
        return next((launch.action.group for launch in self._launches[key] if launch.action), None)
