"""Keep a value between invocations, for a while."""

import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from node_labeler.reasons import Failure, Reason
from node_labeler.timing import Clock, Deadline

T = TypeVar("T")

_REFRESH_SECONDS = 3


class Cached(Generic[T]):
    """Ages by the wall clock, which keeps running while Lambda freezes the process."""

    def __init__(self, load: Callable[[Deadline], T], lifetime: timedelta, clock: Clock) -> None:
        self._load = load
        self._lifetime = lifetime
        self._clock = clock
        self._lock = threading.Lock()
        self._held: tuple[T, datetime] | None = None

    def get(self, deadline: Deadline) -> T:
        with self._lock:
            if self._held is None:
                self._held = self._load(deadline), self._clock() + self._lifetime
            elif self._clock() >= self._held[1]:
                self._held = self._refresh(self._held[0], deadline)
            return self._held[0]

    def forget(self) -> None:
        with self._lock:
            self._held = None

    def _refresh(self, old: T, deadline: Deadline) -> tuple[T, datetime]:
        try:
            return self._load(deadline.within(_REFRESH_SECONDS)), self._clock() + self._lifetime
        except Failure as failure:
            if failure.reason is not Reason.AWS_ERROR:
                raise
            # Throttling comes with big scale-ups, just when the old answer is most needed.
            return old, self._clock() + self._lifetime / 10
