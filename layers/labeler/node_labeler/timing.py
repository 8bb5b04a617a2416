"""Deadlines and pauses. Every outside call is bounded by a deadline, so that a run always gets to report."""

import math
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import count
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")

Clock = Callable[[], datetime]
"""A clock gives the time of day. The ages of Nodes, instances and tags are measured with it."""


# A single call has these limits as well as its caller's deadline.
CONNECT_SECONDS = 2
READ_SECONDS = 8
CONNECTIONS = 100
"""A client keeps one for each of a sweep's writers. urllib3 would log a warning for each that it drops."""


def system_clock() -> datetime:
    return datetime.now(UTC)


class Timer:
    """The monotonic clock that deadlines use. A deadline that is made from another uses the same timer."""

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def take(self, queue: SimpleQueue[T], seconds: float) -> T | None:
        """Return the queue's next item, or None if none comes in time."""
        with suppress(Empty):
            return queue.get(timeout=None if seconds == math.inf else seconds)
        return None


SYSTEM_TIMER = Timer()


class Overdue(Exception):
    """A call had not returned when its deadline came."""


@dataclass(frozen=True, slots=True)
class Backoff:
    """How long to pause between attempts, in seconds, and how many attempts to make."""

    first: float
    longest: float
    attempts: float = math.inf

    def pauses(self) -> Iterator[float]:
        return pauses(self.first, self.longest)


@dataclass(frozen=True, slots=True)
class Deadline:
    at: float = math.inf
    timer: Timer = field(default=SYSTEM_TIMER, compare=False, repr=False)

    @classmethod
    def after(cls, seconds: float, timer: Timer = SYSTEM_TIMER) -> "Deadline":
        return cls(timer.now() + seconds, timer)

    @property
    def left(self) -> float:
        return max(0.0, self.at - self.timer.now())

    @property
    def passed(self) -> bool:
        return self.left == 0

    def within(self, seconds: float) -> "Deadline":
        return replace(self, at=min(self.at, self.timer.now() + seconds))

    def sparing(self, seconds: float) -> "Deadline":
        """Return an earlier deadline that leaves `seconds` for later work.

        It never sets aside more than a third of the time that is left.
        """
        return replace(self, at=self.at - min(seconds, self.left / 3))

    def never(self) -> "Deadline":
        """Return a deadline on the same timer that never comes."""
        return replace(self, at=math.inf)

    def sleep(self, seconds: float) -> None:
        self.timer.sleep(min(seconds, self.left))

    def attempts(self, backoff: Backoff) -> Iterator[int]:
        """Count attempts from 0, with a pause between them, until they or the time run out."""
        waits = backoff.pauses()
        for attempt in count():
            if attempt >= backoff.attempts:
                return
            if attempt:
                self.sleep(next(waits))
            if self.passed:
                return
            yield attempt

    def run(self, call: Callable[[], T]) -> T:
        """Return what `call` returns, or raise `Overdue` when the deadline comes.

        A socket's timeout starts afresh with every byte, so it cannot end a reply that trickles in. The
        call therefore runs on a thread that can be left behind.
        """
        if self.at == math.inf:
            return call()
        reply: Future[T] = Future()

        def relay() -> None:
            try:
                reply.set_result(call())
            except Exception as error:  # noqa: BLE001 - it is raised again in the caller's thread.
                reply.set_exception(error)

        threading.Thread(target=relay, daemon=True).start()
        try:
            reply.exception(timeout=self.left)
        except TimeoutError:
            raise Overdue from None
        return reply.result()


def pauses(first: float, longest: float) -> Iterator[float]:
    """Yield pauses that grow exponentially.

    They vary at random, so that many launches do not all retry at the same moment.
    """
    while True:
        yield random.uniform(first / 2, first)
        first = min(first * 2, longest)
