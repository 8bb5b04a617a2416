"""The Warning Events that show blocked work in `kubectl describe node`."""

import hashlib
from collections.abc import Iterable, Iterator
from datetime import datetime

from node_labeler.flow.sweep.totals import Result, needs_attention
from node_labeler.flow.turns import in_turns, shuffled
from node_labeler.model import Notice
from node_labeler.reasons import Reason

MOST_NOTICES = 50
"""A sweep posts at most this many, chosen anew each time."""


def choose_notices(results: Iterable[Result], now: datetime) -> list[Notice]:
    """Choose the Events to post.

    One is taken from each cause in turn, so that a cause which blocks a thousand Nodes does not hide the
    others.
    """
    notices: dict[str, Notice] = {}
    causes: dict[str, tuple[Reason, str]] = {}
    for result in results:
        for notice in _notices(result):
            notices[notice.name] = notice
            causes[notice.name] = notice.reason, result.work.pool
    names = in_turns(shuffled(notices, now), causes.get)
    return [notices[name] for name in names[:MOST_NOTICES]]


def _notices(result: Result) -> Iterator[Notice]:
    outcome, decision = result.outcome, result.work.decision
    if not (outcome.reason.blocks and needs_attention(outcome, decision.subject.claims)):
        return
    # The message may also give a date and list changes, which vary while the cause stays the same.
    cause: object = decision.why
    if outcome.failure:
        cause = outcome.failure.problem
    elif outcome.reason is Reason.NEEDS_APPROVAL:
        cause = sorted(str(each.entry) for each in decision.braked) + list(map(str, decision.withheld))
    for node in decision.nodes or decision.subject.claims:
        digest = hashlib.sha256(ascii((node.uid, outcome.reason.value, cause)).encode()).hexdigest()[:16]
        yield Notice(node, f"{node.name[:200].rstrip('.-')}.{digest}", outcome.reason, outcome.message)
