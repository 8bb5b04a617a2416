"""Find the functions' writes that the API server refused. Only the sweep's Warning Events record them."""

from dataclasses import replace

from node_labeler.kube.api import Api, Json
from node_labeler.reasons import Failure, Reason
from node_labeler_cli.shared.account import NO_DEADLINE
from node_labeler_cli.shared.errors import for_operator
from node_labeler_cli.shared.inventory import Row
from node_labeler_cli.shared.output import warn

_REFUSED = {Reason.REJECTED.value, Reason.FORBIDDEN.value}


def with_refusals(api: Api, rows: list[Row]) -> list[Row]:
    """Give each row whose write is still pending the reason for which a sweep could not make it.

    An Event outlives its cause, so it says nothing of a Node that needs no write.
    """
    if not any(row.outcome.plans for row in rows):
        return rows
    try:
        events = _latest_refusals(api)
    except Failure as failure:
        denied = "You may not list events in the namespace default."
        why = denied if failure.reason is Reason.FORBIDDEN else for_operator(failure)
        warn(f"Writes that the API server refused cannot be shown. {why}")
        return rows

    def explained(row: Row) -> Row:
        event = next(filter(None, (events.get(plan.node.uid) for plan in row.outcome.plans)), None)
        if event is None or not row.outcome.reason.continues:
            return row
        message = f"A recent sweep could not write the Node. {event.get('message', '')}"
        return replace(row, outcome=replace(row.outcome, reason=Reason(event["reason"]), message=message))

    return [explained(row) for row in rows]


def _latest_refusals(api: Api) -> dict[str, Json]:
    query: dict[str, str | int] = {"fieldSelector": "source=node-labeler,type=Warning", "limit": 500}
    pages = api.pages("/api/v1/namespaces/default/events", query, NO_DEADLINE)
    events = [each for page in pages for each in page["items"] or [] if each.get("reason") in _REFUSED]
    events.sort(key=lambda each: each.get("lastTimestamp") or "")
    return {each["involvedObject"].get("uid", ""): each for each in events}
