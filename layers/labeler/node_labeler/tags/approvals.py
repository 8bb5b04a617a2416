"""The value of the approve tag: the keys that may be lost, and the last day on which that holds."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache

from node_labeler.model import key_problem
from node_labeler.tags.entries import parse_effect
from node_labeler.tags.items import BadItem, split_items, unquote

OFFERED_FOR = timedelta(weeks=1)


def parse_approvals(items: Iterable[str]) -> tuple[list[str], date]:
    """Return the roles and keys, and the last day. A whole label or taint may stand for its key."""
    keys, days = [], [date.max]
    for item in items:
        key, rest = map(unquote, re.split("[=:]|$", item, maxsplit=1))
        if key.lower() == "until" and (re.match(r"\d{4}-", rest) or (":" in item and not _is_taint(item))):
            days.append(_parse_day(item, rest))
        elif problem := key_problem(key):
            raise BadItem(item, problem)
        else:
            keys.append(key)
    return keys, min(days)


@lru_cache(maxsize=1024)
def has_expired(value: str, today: date) -> bool:
    with suppress(BadItem):  # The tag is then read, which gives the warning.
        return parse_approvals(split_items(value, bare_keys=True))[1] < today
    return False


def spell_approval(keys: Iterable[str], today: date) -> str:
    return f"{' '.join(sorted(keys))} until:{today + OFFERED_FOR}"


def _is_taint(item: str) -> bool:
    return parse_effect(item.rpartition(":")[2]) is not None


def _parse_day(item: str, text: str) -> date:
    with suppress(ValueError):
        if (day := date.fromisoformat(text)).isoformat() == text:
            return day
    raise BadItem(item, "it is not a date; write until:YYYY-MM-DD")
