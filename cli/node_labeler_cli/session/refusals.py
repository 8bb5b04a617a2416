"""Find the functions' writes that the API server refused. Only the sweep's Warning Events record them."""

import json
from dataclasses import replace

from node_labeler.kube.api import Api, Json
from node_labeler.reasons import Failure, Reason, printable
from node_labeler_cli.errors import for_operator
from node_labeler_cli.render.output import warn
from node_labeler_cli.session.account import NO_DEADLINE
from node_labeler_cli.session.inventory import Row

_REFUSED = {Reason.REJECTED.value, Reason.FORBIDDEN.value}
_LONGEST_MESSAGE = 1024
"""A sweep posts no more than this."""


def with_refusals(api: Api, rows: list[Row]) -> list[Row]:
    """Give each row whose write is still pending the reason for which an Event says that it was refused.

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
        # Quoting it keeps a forged text from passing for our own advice.
        text = printable(json.dumps(event.get("message", ""), ensure_ascii=False)[1:-1], _LONGEST_MESSAGE)
        message = (
            "An Event says that a sweep could not write the Node. Any kubelet can post such an Event, so "
            f'check the sweep\'s log before you act on it. It reads: "{text}"'
        )
        return replace(row, outcome=replace(row.outcome, reason=Reason(event["reason"]), message=message))

    return [explained(row) for row in rows]


def _latest_refusals(api: Api) -> dict[str, Json]:
    query: dict[str, str | int] = {"fieldSelector": "source=node-labeler,type=Warning", "limit": 500}
    pages = api.pages("/api/v1/namespaces/default/events", query, NO_DEADLINE)
    events = [each for page in pages for each in page["items"] or [] if each.get("reason") in _REFUSED]
    events.sort(key=lambda each: each.get("lastTimestamp") or "")
    return {each["involvedObject"].get("uid", ""): each for each in events}
