"""Deadlines and pauses. Every outside call is bounded by one, so that a run always gets to report."""

import math
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True, slots=True)
class Deadline:
    at: float = math.inf

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    @property
    def left(self) -> float:
        return max(0.0, self.at - time.monotonic())

    @property
    def passed(self) -> bool:
        return self.left == 0

    def within(self, seconds: float) -> "Deadline":
        return Deadline(min(self.at, time.monotonic() + seconds))

    def sparing(self, seconds: float) -> "Deadline":
        """An earlier deadline that leaves `seconds` for what follows, but never over a third of the time."""
        return Deadline(self.at - min(seconds, self.left / 3))

    def sleep(self, seconds: float) -> None:
        time.sleep(min(seconds, self.left))


def pauses(first: float, longest: float) -> Iterator[float]:
    """Exponential back-off, jittered so that a burst of launches does not retry in step."""
    while True:
        yield random.uniform(first / 2, first)
        first = min(first * 2, longest)
