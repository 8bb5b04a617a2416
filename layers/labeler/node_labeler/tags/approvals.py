"""The value of the approve tag: what may be lost, and the last day on which that holds.

An item is a whole label or taint, which approves the loss of that value only, or a bare word, which stands
for a role or for any value of a key. Items are kept as text, in the one spelling that `str(Entry)` gives.
"""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Set
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache

from node_labeler.model import ROLE_PREFIX, Entry, key_problem
from node_labeler.tags.conditions import split_conditions
from node_labeler.tags.entries import parse_effect, parse_label, parse_taint
from node_labeler.tags.items import BadItem, split_items, unquote
from node_labeler.tags.protection import role_of

OFFERED_FOR = timedelta(weeks=1)
MOST_VALUES = 10
"""An offer lists this many values of one key. A key with more, such as one for each instance, goes bare."""
LONGEST_TAG_VALUE = 256
_ROOM = LONGEST_TAG_VALUE - len("until:YYYY-MM-DD ")


def parse_approvals(texts: Iterable[str]) -> tuple[list[str], date]:
    """Return the items and the last day. Raises `BadItem` if there are items and no date."""
    items, days = [], []
    for text in texts:
        if _is_date(text):
            days.append(_parse_day(text))
        else:
            items.append(_parse_item(text))
    if items and not days:
        # An approval that never ends would approve the next mistake too.
        raise BadItem(" ".join(items), "there is no date; add until:YYYY-MM-DD")
    return items, min(days, default=date.max)


@lru_cache(maxsize=1024)
def last_day(value: str) -> date | None:
    """Return the last day on which an approve tag holds, or None if it cannot be read."""
    with suppress(BadItem):
        _, texts = split_conditions(split_items(value, bare_keys=True))
        return parse_approvals(texts)[1]
    return None


def has_expired(value: str, today: date) -> bool:
    day = last_day(value)
    return day is not None and day < today


def approves(items: Set[str], entry: Entry) -> bool:
    """Say whether these items of an approve tag name the label or taint."""
    spellings = {str(entry), entry.key, entry.key.removeprefix(ROLE_PREFIX), role_of(entry)}
    return not items.isdisjoint(spellings)


def offer_approvals(entries: Iterable[Entry], today: date) -> list[str]:
    """Return the values of the approve tags that would approve exactly these entries, for a week."""
    by_key: dict[str, set[Entry]] = defaultdict(set)
    for entry in entries:
        by_key[entry.key].add(entry)

    items: set[str] = set()
    for key, same_key in by_key.items():
        if len(same_key) <= MOST_VALUES and all(map(_can_be_written, same_key)):
            items.update(map(str, same_key))
        else:
            items.add(key)

    # `a= b` has two readings, so the items that end in '=' come last.
    ordered = sorted(items, key=lambda item: (item.endswith("="), item))
    lists = textwrap.wrap(" ".join(ordered), _ROOM, break_long_words=False, break_on_hyphens=False)
    return [f"until:{today + OFFERED_FOR} {listed}" for listed in lists]


def _can_be_written(entry: Entry) -> bool:
    # A value that is not known yet is shown as its reference, which an approval cannot hold.
    return len(str(entry)) <= _ROOM and not _is_date(str(entry)) and "@" not in entry.value


def _is_date(text: str) -> bool:
    """Tell the date from a label or taint whose key happens to be `until`."""
    key, rest = _split(text)
    if key.lower() != "until":
        return False
    is_taint = parse_effect(text.rpartition(":")[2]) is not None
    return re.match(r"\d{4}-", rest) is not None or (":" in text and not is_taint)


def _parse_day(text: str) -> date:
    _, written = _split(text)
    with suppress(ValueError):
        day = date.fromisoformat(written)
        if day.isoformat() == written:
            return day
    raise BadItem(text, "it is not a date; write until:YYYY-MM-DD")


def _parse_item(text: str) -> str:
    if re.search(r":\d{4}-", text):
        raise BadItem(text, "it looks like a date; write until:YYYY-MM-DD")
    if ":" in text:
        return str(parse_taint(text))
    if "=" in text:
        return str(parse_label(text))
    if problem := key_problem(text):
        raise BadItem(text, problem)
    return text


def _split(text: str) -> tuple[str, str]:
    key, rest = re.split("[=:]|$", text, maxsplit=1)
    return unquote(key), unquote(rest)
