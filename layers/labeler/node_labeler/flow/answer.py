"""Tell an instance's hook what its outcome means, and note in the outcome what became of the hook."""

from dataclasses import replace

from node_labeler.decide.decision import Outcome, releases
from node_labeler.flow.context import Context
from node_labeler.model import Action
from node_labeler.reasons import Cause, Failure, HookState, Reason
from node_labeler.timing import Deadline


def answer_hook(context: Context, outcome: Outcome, action: Action | None, deadline: Deadline) -> Outcome:
    """Complete the hook if the outcome lets the instance move on. Otherwise only note that it stays open."""
    if not (action and context.settings.hook_name and releases(outcome.reason, context.settings)):
        return leave_hook(context, outcome, action)
    outcome = replace(outcome, group=outcome.group or action.group)
    try:
        return replace(outcome, hook=HookState.CONTINUED if context.hooks.proceed(action, deadline) else None)
    except Failure as failure:
        return unanswered(outcome, failure)


def leave_hook(context: Context, outcome: Outcome, action: Action | None) -> Outcome:
    """Note what the outcome means for a hook that stays open."""
    if action is None:
        return outcome
    outcome = replace(outcome, group=outcome.group or action.group)
    if outcome.reason is Reason.INSTANCE_GONE or not context.settings.hook_name:
        return outcome
    return replace(outcome, hook=HookState.HELD if outcome.reason.holds else HookState.WAITING)


def after_heartbeat(outcome: Outcome, still_waiting: bool | Failure) -> Outcome:
    """Add to a held instance's outcome what came of its heartbeat."""
    if isinstance(still_waiting, Failure):
        # If there was no time for the heartbeat, that says nothing about this instance.
        return outcome if still_waiting.cause is Cause.OUT_OF_TIME else unanswered(outcome, still_waiting)
    return outcome if still_waiting else replace(outcome, hook=None)


def unanswered(outcome: Outcome, failure: Failure) -> Outcome:
    problem = f"{outcome.message} The hook could not be answered: {failure.problem}"
    both = Failure(outcome.reason if outcome.reason.holds else failure.reason, problem, failure.cause)
    return replace(outcome, reason=both.reason, message=both.message, hook=HookState.HELD, failure=both)
