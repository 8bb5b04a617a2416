"""Finish what events left undone: answer waiting hooks, repair drift, and follow tag changes."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from node_labeler.assess import Outcome, Subject
from node_labeler.flow.labeler import HOOK_SECONDS, Labeler
from node_labeler.flow.survey import ENTERING_POOL, Case, Survey
from node_labeler.flow.workers import Workers
from node_labeler.markers import GATE, is_gated
from node_labeler.model import Action
from node_labeler.reasons import Failure, Reason
from node_labeler.timing import Deadline

LONG_GATED = timedelta(minutes=10)
CASE_SECONDS = 10
"""The most that one instance's Node may take, so that a few stuck ones cannot use up the sweep."""
LAST_WRITE_SECONDS = 3
"""No write starts later than this before the deadline, so that none is cut short and taken for a fault."""

_QUIET = {Reason.UP_TO_DATE, Reason.NO_TAGS, Reason.WARM_POOL, Reason.INSTANCE_GONE}
_FAULTS = {Reason.CLUSTER_UNREACHABLE, Reason.UNAUTHORIZED, Reason.FORBIDDEN, Reason.AWS_ERROR}


@dataclass(frozen=True, slots=True)
class Totals:
    completed: bool
    held: int | None
    """None if the groups could not be listed."""
    left: int
    """Writes that there was no time for."""
    long_gated: list[str] | None
    """None if the Nodes could not be listed."""


def run_sweep(labeler: Labeler, deadline: Deadline, report: Callable[[Outcome], None]) -> Totals:
    """Reports only what changed or needs attention."""
    survey = Survey(labeler, deadline.sparing(HOOK_SECONDS))
    sweep = Sweep(labeler, survey, deadline, report)
    with Workers() as workers:
        for case in survey.waiting():
            workers.start(sweep.settle, case)
        others = survey.others()
        # A gated Node is capacity that stands idle, so it goes before a mere change of tags.
        for case in sorted(others, key=_is_gated, reverse=True):
            outcome = labeler.preview(case.found, survey.rule)
            if outcome.plans:
                workers.start(sweep.settle, case)
            else:
                sweep.record(case, outcome)
    for failure in survey.failures:
        report(failure)
    if survey.bug:
        raise survey.bug
    return sweep.totals()


class Sweep:
    def __init__(
        self,
        labeler: Labeler,
        survey: Survey,
        deadline: Deadline,
        report: Callable[[Outcome], None],
        *,
        evict: bool = False,
    ) -> None:
        self._labeler = labeler
        self._survey = survey
        self._report = report
        self._evict = evict
        self._end = deadline
        self._before_hooks = deadline.sparing(HOOK_SECONDS)
        self._last_write = deadline.sparing(LAST_WRITE_SECONDS)
        self.outcomes: list[tuple[Case, Outcome]] = []
        self._left: list[Case] = []
        self._warned: set[str] = set()

    def settle(self, case: Case) -> None:
        """Write the instance's Node if it differs, then answer its hook if it waits."""
        if case.action is None and self._last_write.passed:
            self._left.append(case)
            return
        outcome = case.found
        if isinstance(outcome, Subject):
            deadline = (self._before_hooks if case.action else self._end).within(CASE_SECONDS)
            outcome = self._labeler.reconcile(
                outcome, self._survey.rule, deadline, seen_before_tags=outcome.claims, evict=self._evict
            )
        if case.action and self._still_waits(case.action):
            outcome = self._labeler.answer(outcome, case.action, self._end, heartbeat=True)
        self.record(case, outcome)

    def record(self, case: Case, outcome: Outcome) -> None:
        self.outcomes.append((case, outcome))
        # One wrong tag on a group of thousands is told once.
        warnings = {warning.replace(outcome.instance or "", "") for warning in outcome.warnings}
        if is_noteworthy(case, outcome) or warnings - self._warned:
            self._warned |= warnings
            self._report(outcome)

    def totals(self) -> Totals:
        excused: set[str] = set()
        for case, outcome in self.outcomes:
            if outcome.reason is Reason.WARM_POOL and isinstance(case.found, Subject):
                excused.update(node.name for node in case.found.claims)
            if not self._labeler.settings.dry_run and any(c.entry.key == GATE for c in outcome.changes):
                excused.update(plan.node.name for plan in outcome.plans)
        cutoff = self._labeler.clock() - LONG_GATED
        gated = [
            n.name for n in self._survey.nodes if is_gated(n) and n.created < cutoff and n.name not in excused
        ]
        failed = any(outcome.reason in _FAULTS and not case.action for case, outcome in self.outcomes)
        held = sum(outcome.hook == "held" for _, outcome in self.outcomes)
        return Totals(
            completed=not (self._survey.failures or self._left or failed),
            held=None if self._survey.blind and not self._survey.groups else held,
            left=len(self._left),
            long_gated=None if self._survey.blind else gated,
        )

    def _still_waits(self, action: Action) -> bool:
        """With no token, a late CONTINUE for a pool entry would release the instance's next wait instead."""
        if not action.entering_pool:
            return True
        try:
            pool = self._labeler.fleet.warm_pool(self._survey.groups[action.group], self._end)
        except Failure:
            return False
        return pool.get(action.instance_id) == ENTERING_POOL


def is_noteworthy(case: Case, outcome: Outcome) -> bool:
    if outcome.plans or outcome.hook:
        return True
    # An odd name is no concern of ours on an instance that asks nothing of us.
    if outcome.reason is Reason.IDENTITY_MISMATCH:
        return outcome.tagged or _is_gated(case)
    return outcome.reason not in _QUIET


def _is_gated(case: Case) -> bool:
    return isinstance(case.found, Subject) and any(map(is_gated, case.found.claims))
