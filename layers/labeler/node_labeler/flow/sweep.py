"""Finish what events left undone: answer waiting hooks, repair drift, and follow tag changes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from node_labeler.assess import Outcome, Subject, decide_unread
from node_labeler.budget import FAILING_GROUPS_SECONDS, INSTANCE_SECONDS, SweepBudget
from node_labeler.fixes import Cause
from node_labeler.flow.context import Context
from node_labeler.flow.read import read_cluster
from node_labeler.flow.reconcile import Job, after_heartbeat, answer_hook, leave_hook, write_node_alone
from node_labeler.flow.survey import Case, Survey
from node_labeler.flow.workers import Workers
from node_labeler.model import ENTERING_POOL, Action
from node_labeler.reasons import Failure, HookState, Reason
from node_labeler.schedule import Priority, Work, due_heartbeats, in_write_order, plan_work
from node_labeler.snapshot import Snapshot
from node_labeler.timing import Deadline
from node_labeler.totals import LONG_GATED as LONG_GATED
from node_labeler.totals import Result, add_up, needs_attention
from node_labeler.totals import Totals as Totals


def run_sweep(labeler: Context, deadline: Deadline, report: Callable[[Outcome], None]) -> Totals:
    """Read the cluster, decide, and do the work. Only what changed or needs attention is reported."""
    settings, budget = labeler.settings, SweepBudget.until(deadline)
    with Workers(labeler.executor) as workers:
        snapshot = read_cluster(labeler, workers, budget)
        ids = snapshot.instance_ids
        work = plan_work(
            snapshot, ids, settings, labeler.clock(), out_of_time=lambda: budget.decisions.passed
        )
        results, tell = [], _noteworthy_only(report)
        for result in run_work(labeler, workers, snapshot, work, budget):
            results.append(result)
            tell(result)
        for unread in snapshot.failures:
            report(decide_unread(unread).outcome())
    return add_up(
        snapshot, results, labeler.clock(), undecided=len(ids) - len(work), dry_run=settings.dry_run
    )


def run_work(
    context: Context,
    workers: Workers,
    snapshot: Snapshot,
    work: Sequence[Work],
    budget: SweepBudget,
    *,
    evict: bool = False,
) -> Iterator[Result]:
    """Carry out the work of a sweep or of `node-labeler apply`, and yield one result for each instance."""
    now, writer = context.clock(), _Writer(context, workers, snapshot, budget, evict)
    to_write = in_write_order(work, now)
    # An instance that is still held is reported last, when its heartbeat and any second try are known.
    unfinished = {each.instance_id: writer.untouched(each) for each in work}

    def finished(results: Iterator[Result]) -> Iterator[Result]:
        for result in results:
            unfinished[result.work.instance_id] = result
            if result.outcome.hook is not HookState.HELD:
                yield unfinished.pop(result.work.instance_id)

    urgent = [each for each in to_write if each.priority is not Priority.DRIFT]
    yield from finished(writer.write(urgent, budget.urgent_writes, budget.urgent_writes))

    # Heartbeats go to AWS and drift goes to the cluster, so neither needs to wait for the other.
    held = [result.work for result in unfinished.values() if result.outcome.hook is HookState.HELD]
    heartbeats = workers.map(writer.send_heartbeat, due_heartbeats(held, now), "heartbeats")
    yield from finished(writer.write(to_write[len(urgent) :], budget.last_write, budget.end))
    yield from finished(writer.write_the_rest(to_write))

    for each, still_waiting in heartbeats:
        if result := unfinished.get(each.instance_id):
            unfinished[each.instance_id] = replace(
                result, outcome=after_heartbeat(result.outcome, still_waiting)
            )
    yield from unfinished.values()


class _Writer:
    """Writes Nodes and completes hooks. Once a group's write fails, the rest of that group goes last."""

    def __init__(
        self, context: Context, workers: Workers, snapshot: Snapshot, budget: SweepBudget, evict: bool
    ) -> None:
        self._context = context
        self._workers = workers
        self._snapshot = snapshot
        self._budget = budget
        self._evict = evict
        self._tried: set[str] = set()
        self._failing: set[str | None] = set()
        """The groups whose latest write failed."""
        self._give_up = budget.last_write

    def untouched(self, work: Work) -> Result:
        """The result that stands unless the instance's turn comes."""
        decision = work.decision
        if work.priority is not None:
            reason = Reason.CLUSTER_UNREACHABLE if decision.plans else Reason.AWS_ERROR
            problem = "The instance's turn did not come, because other writes were slow or kept failing."
            decision = decision.failed(Failure(reason, problem, Cause.OUT_OF_TIME))
        outcome = (
            leave_hook(self._context, decision.outcome(), work.action) if work.action else decision.outcome()
        )
        return Result(work, outcome, postponed=work.priority is not None)

    def write(self, work: Sequence[Work], last_start: Deadline, deadline: Deadline) -> Iterator[Result]:
        def in_turn(each: Work) -> Outcome | None:
            return (
                None if last_start.passed or each.group in self._failing else self._carry_out(each, deadline)
            )

        return self._run(in_turn, work)

    def write_the_rest(self, work: Sequence[Work]) -> Iterator[Result]:
        """Try what was passed over, for as long as some of it succeeds."""
        self._give_up = self._budget.last_write.within(FAILING_GROUPS_SECONDS)

        def in_turn(each: Work) -> Outcome | None:
            return None if self._give_up.passed else self._carry_out(each, self._budget.end)

        return self._run(in_turn, [each for each in work if each.instance_id not in self._tried])

    def send_heartbeat(self, work: Work) -> bool:
        """Restart the hook's timeout. False means that the instance no longer waits."""
        assert work.action is not None
        return self._context.hooks.hold(work.action, self._budget.end.within(INSTANCE_SECONDS))

    def _run(self, task: Callable[[Work], Outcome | None], work: Sequence[Work]) -> Iterator[Result]:
        for each, outcome in self._workers.map(task, work):
            if isinstance(outcome, Failure):
                outcome = each.decision.failed(outcome).outcome()
                outcome = leave_hook(self._context, outcome, each.action) if each.action else outcome
            if outcome:
                yield Result(each, outcome)

    def _carry_out(self, work: Work, deadline: Deadline) -> Outcome:
        """Write the instance's Node if it differs, then complete its hook if it waits."""
        self._tried.add(work.instance_id)
        context, found, action = self._context, work.decision.found, work.action
        if isinstance(found, Subject) and work.decision.plans:
            job = Job(found, self._snapshot.rule, evict=self._evict, retry=work.group not in self._failing)
            outcome = write_node_alone(context, job, deadline.within(INSTANCE_SECONDS))
        else:
            outcome = work.decision.outcome()
        deadline = self._budget.end.within(INSTANCE_SECONDS)
        if action and self._still_waits(action, deadline):
            outcome = answer_hook(context, outcome, action, deadline)

        if outcome.failure and outcome.failure is not work.decision.failure:
            self._failing.add(work.group)
        else:
            self._failing.discard(work.group)
            self._give_up = self._budget.last_write.within(FAILING_GROUPS_SECONDS)
        return outcome

    def _still_waits(self, action: Action, deadline: Deadline) -> bool:
        """With no token, a late CONTINUE for a pool entry would release the instance's next wait instead."""
        if not action.entering_pool:
            return True
        try:
            pool = self._context.fleet.warm_pool(self._snapshot.groups[action.group], deadline)
        except Failure:
            return False
        return pool.get(action.instance_id) == ENTERING_POOL


def _noteworthy_only(report: Callable[[Outcome], None]) -> Callable[[Result], None]:
    warned: set[str] = set()

    def tell(result: Result) -> None:
        outcome = result.outcome
        if result.postponed and not result.work.action:
            return
        # One wrong tag on a group of thousands is told once.
        warnings = {warning.replace(outcome.instance or "", "") for warning in outcome.warnings}
        if needs_attention(outcome, result.work.decision.claims) or warnings - warned:
            warned.update(warnings)
            report(outcome)

    return tell


# The names below are for programs that drive a sweep case by case. The flow itself does not use them.

CASE_SECONDS = INSTANCE_SECONDS
LAST_WRITE_SECONDS = 3


class Sweep:
    """Runs `run_work` on one `Case` at a time."""

    def __init__(
        self,
        labeler: Context,
        survey: Survey,
        deadline: Deadline,
        report: Callable[[Outcome], None],
        *,
        evict: bool = False,
    ) -> None:
        self._context = labeler
        self._survey = survey
        self._budget = SweepBudget.until(deadline)
        self._tell = _noteworthy_only(report)
        self._evict = evict
        self._results: list[Result] = []
        self.outcomes: list[tuple[Case, Outcome]] = []

    def settle(self, case: Case) -> None:
        """Write the instance's Node if it differs, then answer its hook if it waits."""
        context, snapshot = self._context, self._survey.snapshot
        work = case.work(context, snapshot.rule, evict=self._evict)
        with Workers(context.executor) as workers:
            (result,) = run_work(context, workers, snapshot, [work], self._budget, evict=self._evict)
        self._keep(case, result)

    def record(self, case: Case, outcome: Outcome) -> None:
        self._keep(case, Result(case.work(self._context, self._survey.rule), outcome))

    def totals(self) -> Totals:
        context = self._context
        return add_up(self._survey.snapshot, self._results, context.clock(), dry_run=context.settings.dry_run)

    def _keep(self, case: Case, result: Result) -> None:
        self._results.append(result)
        if case.action or not result.postponed:
            self.outcomes.append((case, result.outcome))
        self._tell(result)


def is_noteworthy(case: Case, outcome: Outcome) -> bool:
    return needs_attention(outcome, case.found.claims if isinstance(case.found, Subject) else ())
