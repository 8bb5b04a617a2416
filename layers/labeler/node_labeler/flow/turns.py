"""Fair orders, for when there may not be time or room for everything."""

import hashlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from datetime import datetime
from typing import TypeVar

T = TypeVar("T")


def in_turns(items: Iterable[T], kind_of: Callable[[T], Hashable]) -> list[T]:
    """Take the first item of each kind, then the second of each, and so on. Ties keep their order."""
    taken = Counter[Hashable]()

    def turn(item: T) -> int:
        kind = kind_of(item)
        taken[kind] += 1
        return taken[kind]

    return sorted(items, key=turn)


def shuffled(names: Iterable[str], now: datetime) -> list[str]:
    """Shuffle by the clock, since a sweep remembers nothing of the one before it."""
    seed = now.isoformat()
    return sorted(names, key=lambda name: stable_number(seed + name))


def stable_number(text: str) -> int:
    return int.from_bytes(hashlib.blake2s(text.encode(errors="backslashreplace"), digest_size=8).digest())
