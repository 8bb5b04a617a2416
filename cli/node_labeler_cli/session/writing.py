"""The session of `apply`, which is the only one that writes Nodes."""

from collections.abc import Sequence
from dataclasses import replace

from node_labeler.decide.decision import Decision, Outcome
from node_labeler.flow.budget import SweepBudget
from node_labeler.flow.sweep.sweep import run_work
from node_labeler.flow.threads import Workers
from node_labeler.reasons import Reason
from node_labeler.settings import Settings
from node_labeler_cli.errors import CannotRun, for_operator
from node_labeler_cli.preview.reading import Reading
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.selection import Selection
from node_labeler_cli.session.account import NO_DEADLINE
from node_labeler_cli.session.author import kubernetes_user
from node_labeler_cli.session.session import Session


class WritingSession(Session):
    @property
    def settings(self) -> Settings:
        """Even where MaxRemovals is unlimited, `apply` takes from a Node only what it has shown."""
        return replace(super().settings, approves_every_loss=False)

    def refuse_dry_run(self) -> None:
        stack = self.stack
        if stack and stack.parameters.get("DryRun") == "true":
            raise CannotRun(
                f"The {stack.title} has {stack.spelling('DryRun')}=true, so no Node may be written. "
                "Set it to false first."
            )

    def read_again(self, selection: Selection) -> Reading:
        """Read the cluster afresh, since a question may have stood for hours."""
        self._inventory = None
        return self.read(selection)

    def write(self, rows: Sequence[Row]) -> dict[str, Row]:
        """Carry out these rows as a sweep would, and return those that ended, by their keys."""
        labeler = self.labeler
        labeler.nodes.user = kubernetes_user(labeler.api)
        work = [row.work for row in rows]
        budget = SweepBudget.until(NO_DEADLINE)
        outcomes = {}
        with Workers() as workers:
            for result in run_work(labeler, workers, self.inventory.snapshot, work, budget):
                outcomes[result.work.key] = _reworded(result.outcome, result.work.decision)
        return {row.key: replace(row, outcome=outcomes[row.key]) for row in rows if row.key in outcomes}


def _reworded(outcome: Outcome, shown: Decision) -> Outcome:
    waits_as_shown = bool(shown.withheld) and outcome.message.startswith(shown.why)
    if outcome.reason is Reason.NEEDS_APPROVAL and not waits_as_shown:
        message = (
            "The Node or its tags changed, and it would now gain or lose more than was shown. "
            "Run apply again."
        )
        return replace(outcome, message=message)
    return replace(outcome, message=for_operator(outcome.failure)) if outcome.failure else outcome
