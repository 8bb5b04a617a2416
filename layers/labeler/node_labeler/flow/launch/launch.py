"""Label the Nodes of starting instances, and let the instances into service.

The instances share their reads and one watch, but none waits for another to finish. One loop owns a record
for each instance. Other threads read AWS, watch Nodes and write, and post their results to the loop's inbox.
The loop updates the record, and reports it when it is done.

    READING -> WAITING -> WORKING -> DONE     is the usual way.
    READING -> WORKING                        if its Node has come already, or there is none to wait for.
    WORKING -> READING                        if its tags are over ten seconds old or had a fault, and were
                                              read before its Node came.
    WORKING -> WAITING                        if its Node has gone again, or is not Ready though it must be.

A claim is a Node that says it is the instance, by its name, providerID or address.

The hook is completed, always with CONTINUE, once the Node has what its tags ask for. After a fault, or if no
Node comes in time, the hook is left open, and the sweep takes the instance over.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import Enum, auto
from functools import partial

from node_labeler.decide.assess import IN_POOL, decide_unread
from node_labeler.decide.consent import NO_CONSENT
from node_labeler.decide.decision import Decision, Outcome
from node_labeler.decide.identity import IdentityRule
from node_labeler.decide.plan import Plan
from node_labeler.decide.snapshot import Snapshot
from node_labeler.decide.subject import Subject, Unread
from node_labeler.flow.answer import answer_hook, leave_hook
from node_labeler.flow.budget import LAG_RETRY, LaunchBudget
from node_labeler.flow.context import Context
from node_labeler.flow.launch.arrivals import Arrivals
from node_labeler.flow.launch.read import Wanted, read_launches
from node_labeler.flow.launch.triage import Next, Patience, can_be_labelled, triage
from node_labeler.flow.read import THE_CLUSTER, Since
from node_labeler.flow.reconcile import Finished, Job, NeedsFreshTags, NotYet, write_node
from node_labeler.flow.threads import Inbox, Workers
from node_labeler.model import Action, Launch, Node
from node_labeler.reasons import Failure, Reason
from node_labeler.timing import Deadline

SOURCE_LIFETIME = timedelta(minutes=1)
"""A warm function may use what it read of the cluster or a node group for this long."""
EVENT_PRECISION = timedelta(seconds=1)


def run_launches(
    context: Context, launches: Sequence[Launch], deadline: Deadline, report: Callable[[Outcome], None]
) -> None:
    """Report one outcome for each launch, as soon as it is known."""
    budget = LaunchBudget.until(deadline, context.settings.wait_seconds)
    with Workers(context.executor) as workers:
        _Batch(context, workers, budget, report).run(launches)


class _State(Enum):
    READING = auto()
    """The instance's tags must be read.

    Either they have not been read yet, AWS did not show all of them, or they are too old to act on.
    """
    WAITING = auto()
    """The tags have been read, but the Node has not registered, or a tag asks for Ready and it is not."""
    WORKING = auto()
    """A worker is writing its Node or answering its hook."""
    DONE = auto()


@dataclass(eq=False)
class _Record:
    instance_id: str
    launches: list[Launch] = field(default_factory=list)
    """The instance's events. Each one gets an outcome, even if it is a duplicate."""
    state: _State = _State.READING
    read_after: Deadline | None = None
    """While AWS lags, this is when to read again."""
    job: Job | None = None
    """The latest usable read, and all that has been written. It has claims once the Node has come."""
    tried: tuple[Node, ...] = ()
    """The claims that were last given to a worker.

    The watch may still show a Node that the worker found deleted.
    """

    @property
    def action(self) -> Action | None:
        """Return its lifecycle action. Of the two that a warm pool's instance has, leaving is the later."""
        actions = [launch.action for launch in self.launches if launch.action]
        return max(actions, key=lambda action: action.leaving_pool, default=None)

    @property
    def subject(self) -> Subject | None:
        if self.job and isinstance(self.job.subject, Subject):
            return self.job.subject
        return None

    @property
    def group(self) -> str | None:
        if self.subject:
            return self.subject.group_name
        return self.action.group if self.action else None

    @property
    def written(self) -> tuple[Plan, ...]:
        return self.job.written if self.job else ()


@dataclass(frozen=True, slots=True)
class _Answered:
    """The work on an instance has ended, with an outcome for each of its events."""

    outcomes: list[Outcome]


_WorkerResult = _Answered | NotYet | NeedsFreshTags


class _Batch:
    def __init__(
        self, context: Context, workers: Workers, budget: LaunchBudget, report: Callable[[Outcome], None]
    ) -> None:
        self._context = context
        self._workers = workers
        self._budget = budget
        self._report = report
        self._inbox = Inbox()
        self._records: list[_Record] = []
        self._lag_pauses = LAG_RETRY.pauses()
        self._started = context.clock()
        self._reading = False
        self._wait_is_over = False
        """Whether the time to wait for Nodes has run out, and the last list and read have been started."""
        self._is_lone = False
        self._rule: IdentityRule
        self._arrivals: Arrivals
        """These two are set once the cluster has been found. An entry into a warm pool needs neither."""

    def run(self, launches: Sequence[Launch]) -> None:
        self._open_records(launches)
        if self._in(_State.READING):
            rule = self._workers.attempt(lambda: self._context.rule(self._budget.writes))
            if isinstance(rule, Failure):
                self._fail(self._in(_State.READING), rule)
            else:
                self._see_through(rule)
        while self._in(_State.WORKING):
            self._inbox.handle_next(self._budget.no_deadline)

    def _open_records(self, launches: Sequence[Launch]) -> None:
        by_instance: dict[str, _Record] = {}
        for launch in launches:
            key = launch.instance_id
            if launch.action and launch.action.entering_pool:
                record = _Record(key, [launch])
                self._records.append(record)
                self._start_answer(record, Outcome(key, Reason.WARM_POOL, IN_POOL))
            else:
                by_instance.setdefault(key, _Record(key)).launches.append(launch)
        self._records += by_instance.values()
        self._is_lone = len(by_instance) == 1

    def _see_through(self, rule: IdentityRule) -> None:
        self._rule = rule
        self._arrivals = Arrivals(self._context.nodes, rule, self._workers, self._inbox, self._budget.writes)
        with closing(self._arrivals):
            while any(record.state is not _State.DONE for record in self._records):
                self._look_for_nodes()
                if any(not each.read_after or each.read_after.passed for each in self._in(_State.READING)):
                    self._start_read()
                self._inbox.handle_next(self._next_alarm())

    def _next_alarm(self) -> Deadline:
        """Say when the loop has something to do even if no result comes. Every task ends by its deadline."""
        alarms = []
        if not self._reading:
            alarms += [record.read_after for record in self._in(_State.READING) if record.read_after]
        if self._in(_State.WAITING) and self._arrivals.listed and not self._wait_is_over:
            alarms.append(self._budget.wait)
        return min(alarms, key=lambda alarm: alarm.at, default=self._budget.no_deadline)

    # Reading

    def _start_read(self) -> None:
        """Read every unfinished instance, so that one call freshens the tags of the whole batch."""
        if self._reading:
            return
        self._reading = True
        claims: dict[_Record, tuple[Node, ...]] = {}
        wanted = []
        for record in self._records:
            is_being_answered = record.state is _State.WORKING and not record.job
            if record.state is _State.DONE or is_being_answered:
                continue
            claims[record] = self._claims_on(record)
            hook_group = record.action.group if record.action else None
            wanted.append(
                Wanted(instance_id=record.instance_id, hook_group=hook_group, earlier=record.subject)
            )
        since = self._since(claims)
        read = partial(read_launches, self._context, self._rule, wanted, since, self._budget.writes)
        self._inbox.when_done(self._workers.submit(read, "reads"), partial(self._on_read, claims))

    def _since(self, claims: Mapping[_Record, tuple[Node, ...]]) -> Since:
        """Say which of the cluster and the node groups may come from the cache, and how old they may be.

        EKS allows few calls, so they are read afresh only for an instance whose Node has come.
        """
        cached = {THE_CLUSTER, *(record.group for record in claims)}
        for record, nodes in claims.items():
            if nodes:
                cached -= {THE_CLUSTER, record.group}
        started = [self._surely_started(launch) for record in claims for launch in record.launches]
        return dict.fromkeys(cached, max([self._started - SOURCE_LIFETIME, *started]))

    def _surely_started(self, launch: Launch) -> datetime:
        """Return a time by which the instance had started. Tags that were read before may predate an edit."""
        if launch.time is None:
            return self._started
        return min(launch.time + EVENT_PRECISION, self._started)

    def _on_read(self, claims: Mapping[_Record, tuple[Node, ...]], snapshot: Snapshot | Failure) -> None:
        """`claims` has each instance's Nodes as they stood before the read."""
        self._reading = False
        if isinstance(snapshot, Failure):
            self._fail([record for record in claims if record.state is _State.READING], snapshot)
            return
        settings, now = self._context.settings, self._context.clock()
        first_tags = self._budget.first_tags
        patience = Patience(for_data=not self._budget.wait.passed, for_first_tags=not first_tags.passed)
        latest = first_tags if patience.for_first_tags else self._budget.wait
        again = latest.within(next(self._lag_pauses))

        for record, seen_before in claims.items():
            subject = snapshot.subject(record.instance_id)
            if isinstance(subject, Subject):
                subject = replace(subject, seen_before_tags=seen_before)
            if record.state is not _State.READING:
                self._freshen(record, subject)
                continue
            record.read_after = None
            is_expected = record.action is not None or record.job is not None
            match triage(record.launches, snapshot, settings, now, patience, is_expected=is_expected):
                case Decision() as decision:
                    self._start_answer(record, decision.outcome(earlier=record.written))
                case Next.READ_AGAIN:
                    record.read_after = again
                case Next.WAIT_FOR_NODE:
                    assert isinstance(subject, Subject)
                    self._go_on(record, subject)

    def _freshen(self, record: _Record, subject: Subject | Unread) -> None:
        """Give a newer read to an instance that did not need it. After a bad one, it keeps what it has."""
        if record.job is None or not isinstance(subject, Subject):
            return
        if subject.instance.gone and record.state is _State.WAITING:
            self._start_job(record, record.job.with_tags(subject))
        elif can_be_labelled(subject) and not subject.failure:
            record.job = record.job.with_tags(subject)

    def _go_on(self, record: _Record, subject: Subject) -> None:
        if record.job:
            record.job = record.job.with_tags(subject)
        else:
            record.job = Job(subject, self._rule, NO_CONSENT, record.action)
        if record.job.subject.claims:
            self._start_job(record, record.job)
        else:
            record.state = _State.WAITING

    # Waiting

    def _look_for_nodes(self) -> None:
        arrivals = self._arrivals
        for record in self._in(_State.WAITING):
            claims = self._claims_on(record)
            is_last_try = self._has_looked_last and not arrivals.failure
            if record.job and (self._has_arrived(record, claims) or is_last_try):
                record.tried = claims
                self._start_job(record, record.job.with_claims(claims))

        waiting = self._in(_State.WAITING)
        if not waiting:
            return
        if arrivals.failure:
            self._fail(waiting, arrivals.failure)
        elif self._wait_is_over:
            return
        elif arrivals.listed and self._budget.wait.passed:
            # One last list shows whether a Node claims the instance falsely or there is no Node at all. One
            # last read shows whether the instance was terminated or is only late.
            self._wait_is_over = True
            arrivals.list_all()
            self._start_read()
        else:
            arrivals.follow(self._names_to_watch(waiting[0]), self._budget.wait)

    def _has_arrived(self, record: _Record, claims: tuple[Node, ...]) -> bool:
        if record.subject is None or not claims or claims == record.tried:
            return False
        return bool(self._rule.match(record.subject.instance, claims).nodes)

    def _names_to_watch(self, record: _Record) -> list[str]:
        """Return no names if every Node must be watched."""
        if record.subject and self._is_lone and self._rule.knows_names:
            return self._rule.names(record.subject.instance)
        return []

    @property
    def _has_looked_last(self) -> bool:
        return self._wait_is_over and not self._arrivals.listing and not self._reading

    def _claims_on(self, record: _Record) -> tuple[Node, ...]:
        if record.subject is None:
            return ()
        return record.subject.claims or self._arrivals.claims.on(record.subject.instance)

    # Working

    def _start_job(self, record: _Record, job: Job) -> None:
        record.job = job
        self._hand_over(record, partial(self._work, record.launches, job))

    def _start_answer(self, record: _Record, outcome: Outcome) -> None:
        self._hand_over(record, partial(self._answer, record.launches, outcome))

    def _fail(self, records: Sequence[_Record], failure: Failure) -> None:
        for record in records:
            decision = decide_unread(Unread(failure, record.instance_id))
            self._start_answer(record, decision.outcome(earlier=record.written))

    def _hand_over(self, record: _Record, task: Callable[[], _WorkerResult]) -> None:
        record.state = _State.WORKING
        # Each node pool has its own writers, so that one whose patches hang holds up no other.
        pool = record.subject.pool if record.subject else None
        running = self._workers.submit(task, f"writes for {pool}")
        self._inbox.when_done(running, partial(self._on_result, record))

    def _work(self, launches: Sequence[Launch], job: Job) -> _WorkerResult:
        result = write_node(self._context, job, self._budget.writes)
        if isinstance(result, Finished):
            return self._answer(launches, result.outcome)
        return result

    def _answer(self, launches: Sequence[Launch], outcome: Outcome) -> _Answered:
        """Complete each event's hook if the outcome allows that, and otherwise leave it open."""
        goes_unlabelled = outcome.reason is Reason.WARM_POOL or self._context.settings.dry_run
        outcomes = []
        for launch in launches:
            if goes_unlabelled and launch.action and not launch.action.token:
                # A labelled instance may go in any case. For this one, only the token shows that Auto Scaling
                # sent the event, and that it is about this very lifecycle action.
                outcomes.append(leave_hook(self._context, outcome, launch.action))
            else:
                outcomes.append(answer_hook(self._context, outcome, launch.action, self._budget.hooks))
        return _Answered(outcomes)

    def _on_result(self, record: _Record, result: _WorkerResult | Failure) -> None:
        match result:
            case Failure():
                self._finish(record, [Outcome.of(result, record.instance_id) for _ in record.launches])
            case _Answered(outcomes):
                self._finish(record, outcomes)
            case NotYet(_, outcome) if self._has_looked_last:
                self._start_answer(record, outcome)
            case NotYet(job):
                # The watch will show the Node anew, and that try gets all its attempts.
                record.job = replace(self._with_latest_tags(record, job).with_claims(()), conflicts=0)
                record.state = _State.WAITING
            case NeedsFreshTags(job):
                record.job = self._with_latest_tags(record, job)
                if record.job.subject.read_at == job.subject.read_at:
                    record.state = _State.READING
                else:
                    self._start_job(record, record.job)

    def _with_latest_tags(self, record: _Record, job: Job) -> Job:
        """While a worker had the job, the tags may have been read again for another instance."""
        return job.with_tags(record.subject) if record.subject else job

    def _finish(self, record: _Record, outcomes: Sequence[Outcome]) -> None:
        record.state = _State.DONE
        for outcome in outcomes:
            self._report(outcome)

    def _in(self, state: _State) -> list[_Record]:
        return [record for record in self._records if record.state is state]
