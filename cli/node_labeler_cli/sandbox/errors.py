"""What the sandbox raises, and its one way to wait."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class SandboxError(Exception):
    """The sandbox itself could not do what was asked."""


def wait_for(condition: Callable[[], T | None], what: str, seconds: float = 60) -> T:
    """Wait for the condition, and return its first true value. The time limit only stops a hang."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > end:
            raise SandboxError(f"Gave up waiting for {what} after {seconds:g} s.")
        time.sleep(0.02)
    return value
