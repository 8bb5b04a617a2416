"""Which waiting instances a sweep keeps on the hook with heartbeats, and which of them count as held."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from node_labeler.decide.decision import Outcome
from node_labeler.decide.subject import Subject
from node_labeler.flow.sweep.schedule import Work, in_fair_order
from node_labeler.flow.turns import stable_number
from node_labeler.model import Action
from node_labeler.reasons import HookState, Reason

SWEEP_INTERVAL = 60
FEW_HELD = 100
"""If no more than this many instances need heartbeats, each gets one in every sweep.

If more do, they take turns.
"""
LONG_WITHOUT_NODE = timedelta(minutes=15)

_LACKS_ONLY_A_NODE = frozenset({Reason.NODE_NOT_FOUND, Reason.NODE_NOT_READY})


def stays_on_hook(outcome: Outcome) -> bool:
    return outcome.hook in {HookState.HELD, HookState.WAITING}


def needs_heartbeats(work: Work, outcome: Outcome, now: datetime) -> bool:
    action = work.action
    if action is None or not stays_on_hook(outcome):
        return False
    if outcome.hook is HookState.HELD:
        return True  # A replacement would meet the same fault.
    if action.abandons:
        return False  # The instance may really be broken, and its owner wants such a one replaced.
    # A CONTINUE hook that timed out would let the instance into service unlabelled.
    if outcome.reason in _LACKS_ONLY_A_NODE:
        # Most Nodes come within a minute, and those launches need cost no call.
        return _since_launch(work, now) >= timedelta(seconds=action.timeout / 3)
    return True


def due_heartbeats(kept: Iterable[Work], now: datetime) -> list[Work]:
    """Choose which of the instances that need heartbeats get one in this sweep, in the order to send them."""
    due = list(kept)
    if len(due) > FEW_HELD:
        due = [each for each in due if each.action and _is_turn(each.action, now)]
    return in_fair_order(due, now)


def held_if_overdue(work: Work, outcome: Outcome, now: datetime) -> Outcome:
    """Count an instance as held once its Node is long overdue, since no timeout will end a CONTINUE wait."""
    if work.action is None or work.action.abandons or outcome.hook is not HookState.WAITING:
        return outcome
    if outcome.reason in _LACKS_ONLY_A_NODE and _since_launch(work, now) >= LONG_WITHOUT_NODE:
        return replace(outcome, hook=HookState.HELD)
    return outcome


def _since_launch(work: Work, now: datetime) -> timedelta:
    subject = work.decision.subject
    return now - subject.instance.launched if isinstance(subject, Subject) else timedelta.max


def _is_turn(action: Action, now: datetime) -> bool:
    """Say whether the clock is inside the instance's turn, which comes round within a third of its timeout.

    A turn lasts two sweep intervals and comes round one interval early, so a sweep that starts up to a
    minute late neither misses it nor stretches the gap past that third.
    """
    turn = 2 * SWEEP_INTERVAL
    period = (action.timeout // 3 // SWEEP_INTERVAL - 1) * SWEEP_INTERVAL
    return period <= turn or (now.timestamp() + stable_number(action.instance_id) % period) % period < turn
