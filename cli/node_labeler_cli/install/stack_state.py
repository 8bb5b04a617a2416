"""What a stack's status and version mean for `install`. No I/O."""

import re

from node_labeler import __version__
from node_labeler_cli.doctor.problems import Problem
from node_labeler_cli.session.account import Stack

EMPTY = "REVIEW_IN_PROGRESS"
"""The status of a stack whose first change set has not run."""
_ONLY_TO_DELETE = {"ROLLBACK_COMPLETE", "ROLLBACK_FAILED", "CREATE_FAILED"}
_WAYS_BACK = {
    "UPDATE_ROLLBACK_FAILED": "continue-update-rollback",
    "UPDATE_FAILED": "rollback-stack",
    # Such a stack once worked, so replacing it unasked would drop settings that someone chose.
    "DELETE_FAILED": "delete-stack",
}


def must_be_replaced(stack: Stack | None) -> bool:
    return stack is not None and stack.status in _ONLY_TO_DELETE


def to_update(stack: Stack | None) -> Stack | None:
    """Return the stack if it will stay. The values of one that failed may be why, so they are not kept."""
    if stack is None or stack.status == EMPTY or must_be_replaced(stack):
        return None
    return stack


def stack_problem(stack: Stack | None) -> Problem | None:
    stack = to_update(stack)
    if stack is None:
        return None
    cause = f"The stack {stack.name} is {stack.status}."
    if stack.status.endswith("_IN_PROGRESS"):
        return Problem(cause, "Wait until CloudFormation has finished, and run this again.")
    if command := _WAYS_BACK.get(stack.status):
        return Problem(cause, f"Run aws cloudformation {command} --stack-name {stack.name}, and then this.")
    if _numbers(stack.version) > _numbers(__version__):
        return Problem(
            f"The stack {stack.name} is version {stack.version}, which is newer than this command's "
            f"{__version__}.",
            f"Use version {stack.version} of the command, or a later one.",
        )
    return None


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
