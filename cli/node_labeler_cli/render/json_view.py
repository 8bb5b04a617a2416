"""A plan as JSON."""

from collections.abc import Sequence
from dataclasses import asdict

from node_labeler.decide.plan import Change
from node_labeler_cli.preview.origins import Origins
from node_labeler_cli.preview.overlay import Source
from node_labeler_cli.preview.review import Review
from node_labeler_cli.render.findings import Findings, findings_json
from node_labeler_cli.render.review_view import headline
from node_labeler_cli.session.inventory import Row


def plan_json(review: Review, rows: Sequence[Row], findings: Findings) -> dict[str, object]:
    def named(source: Source) -> dict[str, object]:
        return {"source": source.owner.value, "name": review.name(source)}

    proposal = review.proposal
    return {
        "verdict": {"safe": review.verdict.safe, "summary": headline(review)},
        "results": [row_json(row, review.origins) for row in rows],
        **findings_json(findings),
        "edits": [
            {"address": x.address, **named(x.source), "key": x.key, "value": x.value} for x in proposal.edits
        ],
        "unknown": [asdict(each) for each in proposal.unknown],
        "deleted": [
            {"address": x.address, **named(x.source), "replaced": x.replaced, "nodes": review.nodes_of(x)}
            for x in proposal.deletions
        ],
        "new_nodes": [
            {"group": new.group, "gets": [f"{entry.kind} {entry}" for entry in new.gets]}
            for new in review.new_nodes
        ],
        "approvals": [{**named(x.source), "key": x.key, "value": x.value} for x in review.approvals],
    }


def row_json(row: Row, origins: Origins | None = None) -> dict[str, object]:
    def listed(changes: Sequence[Change]) -> list[dict[str, object]]:
        return [_change(each, origins(row, each) if origins else []) for each in changes]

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


def _change(change: Change, addresses: list[str]) -> dict[str, object]:
    return {
        "action": change.verb,
        "kind": change.entry.kind,
        "before": change.before and str(change.before),
        "after": change.after and str(change.after),
        "why": change.why,
        **({"addresses": addresses} if addresses else {}),
    }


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
