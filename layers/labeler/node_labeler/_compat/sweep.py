"""`Sweep`, for programs that drive a sweep case by case."""

from collections.abc import Callable
from functools import cached_property

from node_labeler._compat.survey import Case, Survey
from node_labeler.decide.assess import decide
from node_labeler.decide.brake import Brake
from node_labeler.decide.decision import Outcome
from node_labeler.decide.schedule import Work
from node_labeler.decide.subject import Subject
from node_labeler.decide.totals import LONG_GATED as LONG_GATED
from node_labeler.decide.totals import Result, Totals, add_up, needs_attention
from node_labeler.flow.budget import INSTANCE_SECONDS, SweepBudget
from node_labeler.flow.context import Context
from node_labeler.flow.sweep import noteworthy_only, run_work
from node_labeler.flow.threads import Workers
from node_labeler.timing import Deadline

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
        self._tell = noteworthy_only(report)
        self._evict = evict
        self._results: list[Result] = []
        self.outcomes: list[tuple[Case, Outcome]] = []

    def settle(self, case: Case) -> None:
        """Write the instance's Node if it differs, then answer its hook if it waits."""
        context, snapshot = self._context, self._survey.snapshot
        with Workers(context.executor) as workers:
            (result,) = run_work(context, workers, snapshot, [self._work(case)], self._budget)
        self._keep(case, result)

    def record(self, case: Case, outcome: Outcome) -> None:
        self._keep(case, Result(self._work(case), outcome))

    def totals(self) -> Totals:
        context = self._context
        return add_up(self._survey.snapshot, self._results, context.clock(), dry_run=context.settings.dry_run)

    @cached_property
    def _brake(self) -> Brake:
        """Count the losses of the whole survey, as `run_sweep` does, whichever cases the program settles."""
        snapshot, settings, now = self._survey.snapshot, self._context.settings, self._context.clock()
        subjects = map(snapshot.find, [*snapshot.instance_ids, *snapshot.hosts])
        decisions = [decide(each, snapshot.rule, settings, now, evict=self._evict) for each in subjects]
        return Brake(decisions, snapshot, settings)

    def _work(self, case: Case) -> Work:
        decision = case.decision(self._context, self._survey.rule, evict=self._evict)
        consent = self._brake.consent(decision, evict=self._evict)
        return Work.of(decision, case.action, consent, self._context.settings, self._context.clock())

    def _keep(self, case: Case, result: Result) -> None:
        self._results.append(result)
        if case.action or not result.postponed:
            self.outcomes.append((case, result.outcome))
        self._tell(result)


def is_noteworthy(case: Case, outcome: Outcome) -> bool:
    return needs_attention(outcome, case.found.claims if isinstance(case.found, Subject) else ())
