"""Keep a value between invocations, for a while."""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from node_labeler.reasons import Cause, Failure, Reason
from node_labeler.timing import Clock, Deadline

T = TypeVar("T")

REFRESH_SECONDS = 3


class Cached(Generic[T]):
    """A value that expires by the wall clock, which keeps running while Lambda freezes the process."""

    def __init__(self, load: Callable[[Deadline], T], lifetime: timedelta, clock: Clock) -> None:
        self._load = load
        self._lifetime = lifetime
        self._clock = clock
        self._lock = threading.Lock()
        self._cached: tuple[T, datetime] | None = None

    def get(self, deadline: Deadline) -> T:
        if (entry := self._cached) and self._clock() < entry[1]:
            return entry[0]
        # The thread that is loading may have a later deadline than this one.
        if not self._lock.acquire(timeout=min(deadline.left, threading.TIMEOUT_MAX)):
            problem = "There was no time left to wait for AWS to describe the cluster."
            raise Failure(Reason.AWS_ERROR, problem, Cause.OUT_OF_TIME)
        try:
            if (entry := self._cached) is None:
                entry = self._load(deadline), self._clock() + self._lifetime
            elif self._clock() >= entry[1]:
                entry = self._refresh(entry[0], deadline)
            self._cached = entry
            return entry[0]
        finally:
            self._lock.release()

    def forget(self) -> None:
        self._cached = None

    def expire(self) -> None:
        """Have the next `get` load the value again. If AWS does not answer, the old one still serves."""
        if entry := self._cached:
            self._cached = entry[0], self._clock()

    def _refresh(self, old: T, deadline: Deadline) -> tuple[T, datetime]:
        try:
            return self._load(deadline.within(REFRESH_SECONDS)), self._clock() + self._lifetime
        except Failure as failure:
            if failure.reason is not Reason.AWS_ERROR:
                raise
            # Throttling comes with big scale-ups, just when the old answer is most needed.
            return old, self._clock() + self._lifetime / 10
