"""Compare the plan with the one that was shown, since consent covers only what was shown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from node_labeler.kube.api import Api
from node_labeler.reasons import Reason
from node_labeler_cli.apply.evictions import Eviction, evictions
from node_labeler_cli.plan.losses import Losses, find_losses
from node_labeler_cli.shared.inventory import Row


@dataclass(frozen=True)
class Proposal:
    """Some rows, and what carrying them out would cost."""

    rows: list[Row]
    losses: Losses
    evictions: Sequence[Eviction]

    @classmethod
    def of(cls, api: Api, rows: list[Row], *, evict: bool) -> "Proposal":
        plans = [plan for row in rows for plan in row.outcome.plans]
        return cls(rows, find_losses(api, rows), list(evictions(api, plans)) if evict else [])

    def beyond(self, shown: "Proposal") -> list[Row]:
        """List the rows that would now make other changes, or cost a pod that was not shown."""
        changes = {row.key: row.outcome.changes for row in shown.rows if row.to_do}
        costlier = {node for node, _ in self._pods - shown._pods}
        return [
            row
            for row in self.rows
            if row.to_do
            if changes.get(row.key) != row.outcome.changes
            or any(plan.node.name in costlier for plan in row.outcome.plans)
        ]

    @property
    def _pods(self) -> set[tuple[str, str | Eviction]]:
        """Return each Node with each DaemonSet that would leave it, and each eviction from it."""
        leaving = ((node, name) for name, nodes in self.losses.daemon_sets.items() for node in nodes)
        return {*leaving, *((each.node, each) for each in self.evictions)}


def left_out(row: Row) -> Row:
    message = "Its plan changed while you were deciding, so it was left out. Run apply again."
    return replace(row, outcome=replace(row.outcome, reason=Reason.NEEDS_APPROVAL, message=message, plans=()))
