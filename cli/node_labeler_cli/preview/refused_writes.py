"""Show the functions' writes that the API server refused. Only the sweep's Warning Events record them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

from node_labeler.reasons import Reason, printable
from node_labeler_cli.preview.rows import Row

_LONGEST_MESSAGE = 1024
"""A sweep posts no more than this."""


@dataclass(frozen=True)
class RefusedWrite:
    reason: Reason
    message: str


def with_refusal(row: Row, refused: Mapping[str, RefusedWrite]) -> Row:
    """Give a row whose write is still pending the reason for which an Event says that it was refused.

    An Event outlives its cause, so it says nothing of a Node that needs no write.
    """
    if not row.outcome.reason.continues:
        return row
    for plan in row.outcome.plans:
        if refusal := refused.get(plan.node.uid):
            outcome = replace(row.outcome, reason=refusal.reason, message=_message(refusal))
            return replace(row, outcome=outcome)
    return row


def _message(refusal: RefusedWrite) -> str:
    # Quoting it keeps a forged text from passing for our own advice.
    escaped = json.dumps(refusal.message, ensure_ascii=False)[1:-1]
    return (
        "An Event says that a sweep could not write the Node. Any kubelet can post such an Event, so "
        f'check the sweep\'s log before you act on it. It reads: "{printable(escaped, _LONGEST_MESSAGE)}"'
    )
