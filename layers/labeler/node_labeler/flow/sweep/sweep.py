"""Finish what events left undone: answer waiting hooks, repair drift, and follow tag changes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from dataclasses import replace
from functools import partial
from itertools import chain

from node_labeler.decide.assess import decide_unread
from node_labeler.decide.consent import NO_CONSENT
from node_labeler.decide.decision import Outcome
from node_labeler.decide.snapshot import Snapshot
from node_labeler.decide.subject import Unread
from node_labeler.flow.answer import after_heartbeat, answer_hook, leave_hook, unanswered
from node_labeler.flow.budget import INSTANCE_SECONDS, SweepBudget, WriteBudget
from node_labeler.flow.context import Context
from node_labeler.flow.reconcile import Job, write_node_alone
from node_labeler.flow.sweep.holding import due_heartbeats, held_if_overdue, needs_heartbeats, stays_on_hook
from node_labeler.flow.sweep.notices import choose_notices
from node_labeler.flow.sweep.read import read_cluster
from node_labeler.flow.sweep.schedule import Priority, Work, in_write_order, plan_work
from node_labeler.flow.sweep.totals import Result, Totals, add_up, needs_attention
from node_labeler.flow.threads import Workers
from node_labeler.model import ENTERING_POOL, Action
from node_labeler.reasons import Cause, Failure, Reason
from node_labeler.timing import Deadline

WASTED_SECONDS = 2
"""A pool is failing once its writes have failed for this long in all, with no success between them."""
FAILING_POOLS_SECONDS = 5
"""A sweep comes back to failing pools, and stops when nothing has succeeded for this long."""
NOTICE_SECONDS = 3
"""A sweep ends by spending at most this on Warning Events."""
MOST_POOLS = 64
"""This many pools can hang at once without delaying another."""


def run_sweep(context: Context, deadline: Deadline, report: Callable[[Outcome], None]) -> Totals:
    """Read the cluster, decide, and do the work. Only what changed or needs attention is reported."""
    settings, budget = context.settings, SweepBudget.until(deadline)
    with Workers(context.executor) as workers:
        snapshot = read_cluster(context, workers, budget)
        ids = [*snapshot.instance_ids, *snapshot.hosts]
        work = plan_work(
            snapshot,
            ids,
            settings,
            context.clock(),
            consent=NO_CONSENT,
            out_of_time=lambda: budget.decisions.passed,
        )
        results, tell = [], noteworthy_only(report)
        for result in run_work(context, workers, snapshot, work, budget):
            results.append(result)
            tell(result)
        for unread in snapshot.failures:
            report(decide_unread(unread).outcome())
        if not settings.dry_run:
            # Nothing reads these results, so an Event that cannot be posted fails nothing.
            now, soon = context.clock(), budget.end.within(NOTICE_SECONDS)
            workers.map(lambda notice: context.nodes.warn(notice, now, soon), choose_notices(results, now))
    return add_up(
        snapshot, results, context.clock(), undecided=len(ids) - len(work), dry_run=settings.dry_run
    )


def run_work(
    context: Context, workers: Workers, snapshot: Snapshot, work: Sequence[Work], budget: SweepBudget
) -> Iterator[Result]:
    """Carry out the work of a sweep or of `node-labeler apply`, and yield one result for each instance."""
    now, writer = context.clock(), _Writer(context, workers, snapshot, budget)
    to_write = in_write_order(work, now)
    urgent = [each for each in to_write if each.priority is not Priority.DRIFT]
    drift = to_write[len(urgent) :]
    # Each instance starts with a default result, which is reported if the sweep never gets to it.
    unfinished = {each.key: writer.untouched(each) for each in work}

    def finished(results: Iterator[Result]) -> Iterator[Result]:
        """Pass the results on, except those of instances that wait, and may still get a heartbeat."""
        for result in results:
            unfinished[result.work.key] = result
            if not stays_on_hook(result.outcome):
                yield unfinished.pop(result.work.key)

    yield from finished(writer.start(urgent, budget.urgent))

    # These three start now and run side by side, each on its own threads.
    kept = [each.work for each in unfinished.values() if needs_heartbeats(each.work, each.outcome, now)]
    heartbeats = workers.map(writer.send_heartbeat, due_heartbeats(kept, now), "heartbeats")
    repairs, passed_over = writer.start(drift, budget.drift), writer.start_passed_over(urgent)
    yield from finished(repairs)
    yield from finished(passed_over)
    yield from finished(writer.start_passed_over(drift))

    for each, still_waiting in heartbeats:
        if result := unfinished.get(each.key):
            unfinished[each.key] = replace(result, outcome=after_heartbeat(result.outcome, still_waiting))
    for result in unfinished.values():
        yield replace(result, outcome=held_if_overdue(result.work, result.outcome, now))


class _Writer:
    """Writes Nodes and completes hooks.

    It passes over a pool whose writes keep failing, and comes back to it.
    """

    def __init__(self, context: Context, workers: Workers, snapshot: Snapshot, budget: SweepBudget) -> None:
        self._context = context
        self._workers = workers
        self._snapshot = snapshot
        self._budget = budget
        self._tried: set[str] = set()
        self._wasted: defaultdict[str, float] = defaultdict(float)
        """The seconds that each pool's failures have taken since its last success."""
        self._give_up = budget.drift.last_start

    def untouched(self, work: Work) -> Result:
        """Return the result to report if the sweep never gets to this instance."""
        decision = work.decision
        if work.priority is not None:
            reason = Reason.CLUSTER_UNREACHABLE if decision.plans else Reason.AWS_ERROR
            problem = "The instance's turn did not come, because other writes were slow or kept failing."
            decision = decision.failed(Failure(reason, problem, Cause.OUT_OF_TIME))
        outcome = leave_hook(self._context, decision.outcome(), work.action)
        return Result(work, outcome, postponed=work.priority is not None)

    def start(self, work: Sequence[Work], budget: WriteBudget) -> Iterator[Result]:
        """Try one write in every pool at once, and then the rest of each pool whose first did not hang."""

        def in_turn(each: Work) -> Outcome | None:
            return (
                None if budget.last_start.passed or self._is_failing(each) else self._carry_out(each, budget)
            )

        def after_first(each: Work) -> Outcome | None:
            return in_turn(each) if wait([trials[each.pool]], patience.left).done else None

        patience = budget.last_start.within(WASTED_SECONDS)
        firsts: dict[str, Work] = {}
        rest = [each for each in work if firsts.setdefault(each.pool, each) is not each]
        trials = {
            pool: self._workers.submit(partial(in_turn, each), "first writes", MOST_POOLS)
            for pool, each in firsts.items()
        }
        tried = ((each, trials[pool].result()) for pool, each in firsts.items())
        return self._results(chain(tried, self._workers.map(after_first, rest)))

    def start_passed_over(self, work: Sequence[Work]) -> Iterator[Result]:
        """Give one try to each instance that was passed over, for as long as some succeed."""

        def in_turn(each: Work) -> Outcome | None:
            return None if self._give_up.passed else self._carry_out(each, self._budget.drift)

        self._keep_going()
        untried = [each for each in work if each.key not in self._tried]
        return self._results(self._workers.map(in_turn, untried, "failing pools"))

    def send_heartbeat(self, work: Work) -> bool:
        """Restart the hook's timeout. False means that the instance no longer waits."""
        assert work.action is not None
        return self._context.hooks.hold(work.action, self._budget.end.within(INSTANCE_SECONDS))

    def _results(self, done: Iterator[tuple[Work, Outcome | Failure | None]]) -> Iterator[Result]:
        for each, outcome in done:
            if isinstance(outcome, Failure):
                outcome = leave_hook(self._context, each.decision.failed(outcome).outcome(), each.action)
            if outcome:
                yield Result(each, outcome)

    def _carry_out(self, work: Work, budget: WriteBudget) -> Outcome:
        """Write the instance's Node if it differs, then complete its hook if it waits."""
        self._tried.add(work.key)
        subject, timer = work.decision.subject, budget.writes.timer
        started = timer.now()
        if not isinstance(subject, Unread) and work.decision.plans:
            job = Job(
                subject, self._snapshot.rule, work.consent, work.action, retry=not self._is_failing(work)
            )
            outcome = write_node_alone(self._context, job, budget.writes.within(INSTANCE_SECONDS))
        else:
            outcome = work.decision.outcome()
        if work.action:
            outcome = self._answer(outcome, work.action, budget.hooks.within(INSTANCE_SECONDS))

        if outcome.failure:
            self._wasted[work.pool] += timer.now() - started
        else:
            self._wasted[work.pool] = 0
            self._keep_going()
        return outcome

    def _answer(self, outcome: Outcome, action: Action, deadline: Deadline) -> Outcome:
        # With no token, a late CONTINUE for a pool entry would release the instance's next wait instead.
        if action.entering_pool:
            try:
                pool = self._context.fleet.warm_pool(self._snapshot.groups[action.group], deadline)
            except Failure as failure:
                return unanswered(outcome, failure)
            if pool.get(action.instance_id) != ENTERING_POOL:
                return outcome
        return answer_hook(self._context, outcome, action, deadline)

    def _is_failing(self, work: Work) -> bool:
        return self._wasted[work.pool] >= WASTED_SECONDS

    def _keep_going(self) -> None:
        self._give_up = self._budget.drift.last_start.within(FAILING_POOLS_SECONDS)


def noteworthy_only(report: Callable[[Outcome], None]) -> Callable[[Result], None]:
    warned: set[str] = set()

    def tell(result: Result) -> None:
        outcome = result.outcome
        if result.postponed and not result.work.action:
            return
        # One wrong tag on a group of thousands of instances is reported only once.
        warnings = {warning.replace(outcome.instance or "", "") for warning in outcome.warnings}
        if needs_attention(outcome, result.work.decision.subject.claims) or warnings - warned:
            warned.update(warnings)
            report(outcome)

    return tell
