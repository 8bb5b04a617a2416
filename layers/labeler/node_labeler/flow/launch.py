"""Label the Nodes of starting instances, and let the instances into service.

The instances share their reads and one watch, but none waits for another to finish. One loop owns a record
for each instance. Other threads read AWS, watch Nodes and write, and post their results to the loop's inbox.
The loop updates the record, and reports it when it is done.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import timedelta
from enum import Enum, auto
from functools import partial

from node_labeler.decide.assess import IN_POOL, decide_unread
from node_labeler.decide.brake import Consent
from node_labeler.decide.decision import Outcome
from node_labeler.decide.identity import IdentityRule
from node_labeler.decide.plan import Plan
from node_labeler.decide.snapshot import Snapshot
from node_labeler.decide.subject import Subject, Unread
from node_labeler.decide.triage import WORTH_WAITING, decide_without_node, is_lagging, pool_to_read
from node_labeler.flow.arrivals import Arrivals
from node_labeler.flow.budget import LAG_RETRY, LaunchBudget
from node_labeler.flow.context import Context
from node_labeler.flow.read import Reader, Since, read_instances
from node_labeler.flow.reconcile import Job, answer_hook, write_node
from node_labeler.flow.threads import Inbox, Workers
from node_labeler.model import Action, Launch, Node
from node_labeler.reasons import Failure, Reason
from node_labeler.timing import Deadline

SOURCE_LIFETIME = timedelta(minutes=1)


def run_launches(
    labeler: Context, launches: Sequence[Launch], deadline: Deadline, report: Callable[[Outcome], None]
) -> None:
    """Report one outcome for each launch, as soon as it is known."""
    budget = LaunchBudget.until(deadline, labeler.settings.wait_seconds)
    with Workers(labeler.executor) as workers:
        _Batch(labeler, workers, budget, report).run(launches)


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
    """The latest complete read, and all that has been written. It has claims once the Node has come."""
    tried: tuple[Node, ...] = ()
    """The claims that were last given to a worker.

    The watch may still show a Node that the worker found deleted.
    """

    @property
    def actions(self) -> list[Action]:
        return [launch.action for launch in self.launches if launch.action]

    @property
    def group(self) -> str | None:
        return self.job.subject.group_name if self.job else next((each.group for each in self.actions), None)

    @property
    def written(self) -> tuple[Plan, ...]:
        return self.job.written if self.job else ()

    @property
    def subject(self) -> Subject:
        assert self.job is not None
        assert isinstance(self.job.subject, Subject)
        return self.job.subject


_Step = list[Outcome] | Job | Outcome
"""A worker returns an outcome for each of the instance's events, or the job if it needs fresh tags.

One bare outcome says that the Node is not Ready or not there, which may yet change.
"""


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

    def run(self, launches: Sequence[Launch]) -> None:
        self._open_records(launches)
        if self._in(_State.READING):
            rule = self._workers.attempt(lambda: self._context.rule(self._budget.writes))
            if isinstance(rule, Failure):
                self._fail(self._in(_State.READING), rule)
            else:
                self._see_through(rule)
        while self._in(_State.WORKING):
            self._inbox.handle_next(self._budget.hooks.never())

    def _open_records(self, launches: Sequence[Launch]) -> None:
        by_instance: dict[str, _Record] = {}
        for launch in launches:
            key = launch.instance_id
            if launch.action and launch.action.entering_pool:
                self._records.append(record := _Record(key, [launch]))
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
        alarms = [] if self._reading else [r.read_after for r in self._in(_State.READING) if r.read_after]
        if self._in(_State.WAITING) and self._arrivals.listed and not self._wait_is_over:
            alarms.append(self._budget.wait)
        return min(alarms, key=lambda alarm: alarm.at, default=self._budget.hooks.never())

    # Reading

    def _start_read(self) -> None:
        """Read every unfinished instance, so that one call freshens the tags of the whole batch."""
        if self._reading:
            return
        self._reading = True
        asked = {each: self._claims_on(each) for each in self._records if each.state is not _State.DONE}
        task = self._workers.submit(partial(self._read, list(asked), self._since(asked)), "reads")
        self._inbox.when_done(task, partial(self._on_read, asked))

    def _since(self, asked: Mapping[_Record, tuple[Node, ...]]) -> Since:
        """Say which sources may come from the cache. EKS allows few calls, so those wait for a Node."""
        arrived = {record.group for record, claims in asked.items() if claims}
        sources = {None, *(record.group for record in asked)} - ({None, *arrived} if arrived else set())
        return dict.fromkeys(sources, self._started - SOURCE_LIFETIME)

    def _read(self, records: Sequence[_Record], since: Since) -> Snapshot:
        context, rule, deadline = self._context, self._rule, self._budget.writes
        groups = {each.instance_id: next((a.group for a in each.actions), None) for each in records}
        expected = [group for each in records if each.job and (group := each.subject.group)]
        snapshot = read_instances(context, rule, groups, deadline, expected, since)
        subjects = {each: snapshot.subject(each.instance_id) for each in records}
        pools = {
            pool_to_read(r.launches, s, rule, context.settings, context.clock()) for r, s in subjects.items()
        }
        return Reader(context, self._workers, snapshot).add_pools(filter(None, pools), deadline)

    def _on_read(self, asked: dict[_Record, tuple[Node, ...]], snapshot: Snapshot | Failure) -> None:
        self._reading = False
        now, again = self._context.clock(), self._budget.wait.within(next(self._lag_pauses))
        for record, seen_before in asked.items():
            key = record.instance_id
            subject = Unread(snapshot, key) if isinstance(snapshot, Failure) else snapshot.subject(key)
            lagging = is_lagging(subject, now)
            if isinstance(subject, Subject) and not (lagging or subject.failure):
                self._take_in(record, replace(subject, seen_before_tags=seen_before))
            elif record.state is not _State.READING:
                continue  # This instance did not need the read, so it keeps its earlier data.
            if lagging and not self._budget.wait.passed:
                record.read_after = again
            elif record.state in {_State.READING, _State.WAITING}:
                self._after_read(record, subject)

    def _take_in(self, record: _Record, subject: Subject) -> None:
        if record.job:
            record.job = record.job.with_tags(subject)
        else:
            action = max(record.actions, key=lambda each: each.leaving_pool, default=None)
            record.job = Job(subject, self._rule, Consent.uncounted(self._context.settings), action)

    def _after_read(self, record: _Record, subject: Subject | Unread) -> None:
        now, record.read_after = self._context.clock(), None
        if record.job and record.job.subject.claims and not (subject.failure or is_lagging(subject, now)):
            self._start_job(record, record.job)
        elif decision := decide_without_node(
            record.launches, subject, self._rule, self._context.settings, now
        ):
            self._start_answer(record, decision.outcome(earlier=record.written))
        else:
            record.state = _State.WAITING

    # Waiting

    def _look_for_nodes(self) -> None:
        arrivals = self._arrivals
        for record in self._in(_State.WAITING):
            claims = self._claims_on(record)
            arrived = (
                claims and claims != record.tried and self._rule.match(record.subject.instance, claims).nodes
            )
            if record.job and (arrived or (self._has_looked_last and not arrivals.failure)):
                record.tried = claims
                self._start_job(record, record.job.with_claims(claims))

        if not (waiting := self._in(_State.WAITING)):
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
            by_name = self._is_lone and self._rule.knows_names
            arrivals.follow(
                self._rule.names(waiting[0].subject.instance) if by_name else [], self._budget.wait
            )

    @property
    def _has_looked_last(self) -> bool:
        return self._wait_is_over and not self._arrivals.listing and not self._reading

    def _claims_on(self, record: _Record) -> tuple[Node, ...]:
        subject = record.subject if record.job else None
        return (subject.claims or self._arrivals.claims.on(subject.instance)) if subject else ()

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

    def _hand_over(self, record: _Record, task: Callable[[], _Step]) -> None:
        record.state = _State.WORKING
        # Each pool has its own writers, so that one whose patches hang holds up no other.
        pool = record.subject.pool if record.job else None
        self._inbox.when_done(
            self._workers.submit(task, f"writes for {pool}"), partial(self._on_step, record)
        )

    def _work(self, launches: Sequence[Launch], job: Job) -> _Step:
        step = write_node(self._context, job, self._budget.writes)
        return step if isinstance(step, Job) or step.reason in WORTH_WAITING else self._answer(launches, step)

    def _answer(self, launches: Sequence[Launch], outcome: Outcome) -> list[Outcome]:
        # Launch sends no heartbeat to a held instance. The sweep does, since it knows the hook's settings.
        return [answer_hook(self._context, outcome, each.action, self._budget.hooks) for each in launches]

    def _on_step(self, record: _Record, step: _Step | Failure) -> None:
        if isinstance(step, Failure):
            step = [Outcome.of(step, record.instance_id) for _ in record.launches]
        if isinstance(step, list):
            record.state = _State.DONE
            for outcome in step:
                self._report(outcome)
        elif isinstance(step, Outcome) and self._has_looked_last:
            self._start_answer(record, step)
        elif isinstance(step, Outcome) and record.job:
            record.state = _State.WAITING
            record.job = replace(record.job.with_claims(()), written=step.plans, conflicts=0)
        elif isinstance(step, Job) and record.job:
            # The tags may have been read again in the meantime for another instance. That read is then used.
            record.state, record.job = _State.READING, step.with_tags(record.job.subject)
            if record.job.subject.read_at != step.subject.read_at:
                self._start_job(record, record.job)

    def _in(self, state: _State) -> list[_Record]:
        return [record for record in self._records if record.state is state]
