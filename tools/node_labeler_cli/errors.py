"""Errors that an operator can act on, and so gets with no traceback."""

from collections.abc import Collection
from difflib import get_close_matches

from node_labeler.reasons import Failure


class CannotRun(Exception):
    """Its message names the cause and the fix."""


def explain(error: Exception) -> str | None:
    """None for a bug, which should keep its traceback."""
    if isinstance(error, CannotRun | Failure):
        return str(error)
    if type(error).__module__ == "botocore.exceptions":
        return f"{str(error).rstrip('.')}. Check --profile, --region and your AWS configuration."
    return None


def suggest(name: str, known: Collection[str]) -> str:
    """A sentence to end a "no such name" message with."""
    if near := get_close_matches(name, known, n=3):
        return f" Did you mean {' or '.join(near)}?"
    return (
        f" There are: {', '.join(sorted(known))}."
        if 0 < len(known) <= 5
        else " Check --region and --profile."
    )
