"""What a check gives back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from node_labeler.aws.calls import AwsFailure
from node_labeler_cli.session.account import is_denial


@dataclass(frozen=True)
class Problem:
    cause: str
    fix: str = ""
    """This is empty if the cause is one of the labeler's own messages, which already end with the fix."""
    serious: bool = True


@dataclass(frozen=True)
class Remark(Problem):
    """Something worth knowing about a check, which does not change its status."""

    serious: bool = False


class Skip(Exception):
    """The check does not apply here, for the reason given."""


@contextmanager
def skip_if_denied() -> Iterator[None]:
    """Skip a check whose rights are optional. The failure's message names the right."""
    try:
        yield
    except AwsFailure as failure:
        if is_denial(failure):
            raise Skip(failure.message) from None
        raise
