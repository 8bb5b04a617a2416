"""Compare a preview with the one that was shown, since consent covers only what was shown."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from node_labeler.reasons import Reason
from node_labeler_cli.preview.losses import find_losses
from node_labeler_cli.preview.model import Preview
from node_labeler_cli.preview.reading import DetailReader, Reading
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.workloads.evictions import find_evictions


def rows_beyond(shown: Preview, fresh: Preview) -> list[Row]:
    """List the rows that would now make other changes, or cost a pod that was not shown, as left out."""
    shown_changes = {row.key: row.outcome.changes for row in shown.rows if row.to_do}
    new_costs = set(_costs(fresh)) - set(_costs(shown))
    costlier_nodes = {node for node, _ in new_costs}
    beyond = []
    for row in fresh.rows:
        if not row.to_do:
            continue
        differs = shown_changes.get(row.key) != row.outcome.changes
        costs_more = any(plan.node.name in costlier_nodes for plan in row.outcome.plans)
        if differs or costs_more:
            beyond.append(_left_out(row))
    return beyond


def leave_out(preview: Preview, left_out: Sequence[Row], reading: Reading, details: DetailReader) -> Preview:
    """Return the preview with the other rows only, and with the losses and evictions that those cause."""
    keys = {row.key for row in left_out}
    rows = [row for row in preview.rows if row.key not in keys]
    losses = find_losses(details, rows, reading.snapshot.nodes, gone=())
    evictions = find_evictions(details, rows) if preview.selection.evict else []
    return replace(preview, rows=rows, losses=losses, evictions=evictions)


def _costs(preview: Preview) -> Iterator[tuple[str, Hashable]]:
    """Yield each Node with each harm that writing it would do."""
    for daemon_set, nodes in preview.losses.daemon_sets.items():
        for node in nodes:
            yield node, daemon_set
    for eviction in preview.evictions:
        yield eviction.node, eviction
    # Pods come and go all the time, so a workload counts by its name and by how it is harmed.
    for workload in preview.losses.workloads or ():
        name = workload.kind, workload.namespace, workload.name
        for node, at_once in workload.nodes.items():
            yield node, (name, "does not fit")
            if at_once:
                yield node, (name, "goes at once")
            if not workload.nodes_left:
                yield node, (name, "has no Node")


def _left_out(row: Row) -> Row:
    message = "Its plan changed while you were deciding, so it was left out. Run apply again."
    return replace(row, outcome=replace(row.outcome, reason=Reason.NEEDS_APPROVAL, message=message, plans=()))
