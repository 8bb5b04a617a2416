"""A preview as JSON."""

from collections.abc import Sequence
from dataclasses import asdict

from node_labeler.decide.plan import Change
from node_labeler_cli.preview.losses import Losses
from node_labeler_cli.preview.model import Departure, Preview, TagDiff
from node_labeler_cli.preview.new_nodes import NewNodes
from node_labeler_cli.preview.overlay import HolderName
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.stranded import way_out
from node_labeler_cli.preview.workloads.find import Workload
from node_labeler_cli.render.sentences import headline, with_kinds


def plan_json(preview: Preview) -> dict[str, object]:
    faults = preview.faults
    return {
        "verdict": {"safe": preview.verdict.safe, "summary": headline(preview)},
        "results": [_row(row, preview) for row in preview.rows],
        **_losses(preview.losses),
        "stranded": [{"node": node.name, "fix": way_out(node)} for node in faults.stranded],
        "alarms": [asdict(alarm) for alarm in faults.alarms],
        "errors": list(faults.errors),
        "warnings": list(faults.warnings),
        "edits": [_edit(diff) for diff in preview.tag_diffs],
        "unknown": [asdict(each) for each in preview.unknown],
        "deleted": [_departure(each) for each in preview.departures],
        "new_nodes": [_new_nodes(each) for each in preview.new_nodes],
        "approvals": [
            {**_holder(each.holder), "key": each.key, "value": each.value} for each in preview.approvals
        ],
    }


def apply_json(preview: Preview) -> dict[str, object]:
    return {
        "results": [_row(row, preview) for row in preview.rows],
        "evictions": [asdict(each) for each in preview.evictions],
        **_losses(preview.losses),
    }


def _holder(holder: HolderName) -> dict[str, object]:
    return {"source": holder.owner.value, "name": holder.name}


def _edit(diff: TagDiff) -> dict[str, object]:
    return {"address": diff.address, **_holder(diff.holder), "key": diff.key, "value": diff.after}


def _departure(departure: Departure) -> dict[str, object]:
    return {
        "address": departure.address,
        **_holder(departure.holder),
        "replaced": departure.replaced,
        "nodes": list(departure.nodes),
    }


def _new_nodes(new: NewNodes) -> dict[str, object]:
    return {
        "group": new.group,
        "gets": with_kinds(new.gets),
        "may_get": with_kinds(new.may_get),
        "loses": with_kinds(new.loses),
    }


def _losses(losses: Losses) -> dict[str, object]:
    """What could not be read is null, since an empty list would mean that nothing is harmed."""
    daemon_sets = None
    if not losses.daemon_sets_unread:
        daemon_sets = [{"name": name, "nodes": list(nodes)} for name, nodes in losses.daemon_sets.items()]
    workloads = None
    if losses.workloads is not None:
        workloads = [_workload(each) for each in losses.workloads]
    return {
        "losses": [asdict(each) for each in losses.keys],
        "blanket_taints": [asdict(each) for each in losses.blanket_taints],
        "daemon_sets": daemon_sets,
        "workloads": workloads,
    }


def _workload(workload: Workload) -> dict[str, object]:
    return {
        "kind": workload.kind,
        "namespace": workload.namespace,
        "name": workload.name,
        "pods": workload.pods,
        "nodes_left": workload.nodes_left,
    }


def _row(row: Row, preview: Preview) -> dict[str, object]:
    def listed(changes: Sequence[Change]) -> list[dict[str, object]]:
        return [_change(change, preview.addresses_behind(row, change)) for change in changes]

    outcome = row.outcome
    return {
        "instance": outcome.instance,
        "group": outcome.group,
        "node": outcome.node,
        "state": row.state,
        "reason": outcome.reason.value,
        "message": outcome.message,
        "changes": listed(outcome.changes),
        "warnings": list(outcome.warnings),
        "waiting": listed(row.waiting),
        "losses": listed([loss.change for loss in row.losses if loss.change.before]),
        "desired": _desired(row),
    }


def _change(change: Change, addresses: Sequence[str]) -> dict[str, object]:
    fields: dict[str, object] = {
        "action": change.verb,
        "kind": change.entry.kind,
        "before": change.before and str(change.before),
        "after": change.after and str(change.after),
        "why": change.why,
    }
    if addresses:
        fields["addresses"] = list(addresses)
    return fields


def _desired(row: Row) -> list[dict[str, object]] | None:
    """List what the tags ask for.

    Return None if they are wrong or were not read, since an empty list would mean that they ask for nothing.
    """
    if not (desired := row.decision.desired):
        return None
    return [
        {
            "kind": wish.entry.kind,
            "key": wish.entry.key,
            "value": wish.entry.value,
            "effect": wish.entry.effect or None,
            "source": wish.owner.value,
            "tag": wish.tag,
        }
        for _, wish in sorted(desired.wishes.items())
    ]
