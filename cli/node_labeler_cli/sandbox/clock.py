"""A clock that tests can move."""

from datetime import UTC, datetime, timedelta


class SandboxClock:
    """Runs hook timeouts and in-process functions.

    Instances and Nodes are stamped with the real time, since the API server knows no other.
    So moving the clock ages all of them, even those made afterwards.
    """

    def __init__(self) -> None:
        self._ahead = timedelta()

    def __call__(self) -> datetime:
        return datetime.now(UTC) + self._ahead

    def advance(self, *, seconds: float = 0, minutes: float = 0) -> None:
        self._ahead += timedelta(seconds=seconds, minutes=minutes)

    def reset(self) -> None:
        self._ahead = timedelta()
