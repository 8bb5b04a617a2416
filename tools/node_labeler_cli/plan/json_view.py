"""A plan's rows as JSON."""

from node_labeler.decide.plan import Change
from node_labeler_cli.shared.inventory import Row


def row_json(row: Row) -> dict[str, object]:
    outcome = row.outcome
    return {
        "instance": outcome.instance,
        "group": outcome.group,
        "node": outcome.node,
        "state": row.state,
        "reason": outcome.reason.value,
        "message": outcome.message,
        "changes": [_change(each) for each in outcome.changes],
        "warnings": list(outcome.warnings),
        "waiting": [_change(each) for each in row.waiting],
        "losses": [_change(loss.change) for loss in row.losses if loss.change.before],
        "desired": _desired(row),
    }


def _change(change: Change) -> dict[str, object]:
    return {
        "action": change.verb,
        "kind": change.entry.kind,
        "before": change.before and str(change.before),
        "after": change.after and str(change.after),
        "why": change.why,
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
