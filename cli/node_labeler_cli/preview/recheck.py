"""Compare the plan with the one that was shown, since consent covers only what was shown."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from node_labeler.reasons import Reason
from node_labeler_cli.preview.evictions import Eviction, evictions
from node_labeler_cli.preview.losses import Losses, find_losses
from node_labeler_cli.session.inventory import Inventory, Row


@dataclass(frozen=True)
class Proposal:
    """Some rows, and what carrying them out would cost."""

    rows: list[Row]
    losses: Losses
    evictions: Sequence[Eviction]

    @classmethod
    def of(cls, inventory: Inventory, rows: list[Row], *, evict: bool) -> "Proposal":
        plans = [plan for row in rows for plan in row.outcome.plans]
        api, nodes = inventory.labeler.api, inventory.snapshot.nodes
        return cls(rows, find_losses(api, rows, nodes), list(evictions(api, plans)) if evict else [])

    def beyond(self, shown: "Proposal") -> list[Row]:
        """List the rows that would now make other changes, or cost a pod that was not shown."""
        changes = {row.key: row.outcome.changes for row in shown.rows if row.to_do}
        costlier = {node for node, _ in set(self._costs()).difference(shown._costs())}
        return [
            row
            for row in self.rows
            if row.to_do
            if changes.get(row.key) != row.outcome.changes
            or any(plan.node.name in costlier for plan in row.outcome.plans)
        ]

    def _costs(self) -> Iterator[tuple[str, Hashable]]:
        """Yield each Node with each harm that writing it would do."""
        yield from ((node, name) for name, nodes in self.losses.daemon_sets.items() for node in nodes)
        yield from ((each.node, each) for each in self.evictions)
        # Pods come and go all the time, so a workload counts by its name and by how it is harmed.
        for each in self.losses.workloads or ():
            for node, at_once in each.nodes.items():
                harms = {"does not fit": True, "goes at once": at_once, "has no Node": not each.nodes_left}
                name = each.kind, each.namespace, each.name
                yield from ((node, (name, harm)) for harm, is_done in harms.items() if is_done)


def left_out(row: Row) -> Row:
    message = "Its plan changed while you were deciding, so it was left out. Run apply again."
    return replace(row, outcome=replace(row.outcome, reason=Reason.NEEDS_APPROVAL, message=message, plans=()))
