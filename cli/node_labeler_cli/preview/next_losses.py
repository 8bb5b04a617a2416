"""Find the labels and taints that a pool's next Node would no longer get. What it may lose counts too."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum
from math import prod

from node_labeler.tags.conditions import Conditions
from node_labeler.tags.policy import Policy, Wish
from node_labeler_cli.preview.forecast import Case, Forecast, all_wishes, cases, gives

MOST_CASES = 256
"""If the conditions on one key allow more cases than this, they are not tried, and the key may be lost."""
_ANY_OTHER = "any.other.value"


class _Chance(IntEnum):
    NONE = 0
    POSSIBLE = 1
    CERTAIN = 2


def lost_wishes(before: Forecast, after: Forecast) -> list[Wish]:
    lost = []
    for wish in all_wishes(before.policy):
        if not wish.entry.annotation and not _is_kept(wish, before, after):
            lost.append(wish)
    return lost


def _is_kept(wish: Wish, before: Forecast, after: Forecast) -> bool:
    if gives(after.policy.wishes.values(), wish):
        return True
    # An image's id is a generated name, so a value that only follows it is no loss.
    follows_image = "image-id" in after.launch.facts and "@image-id" in wish.item
    if not (follows_image or gives(after.policy.may_get, wish)):
        return False

    # It now depends on the instance, so it is kept only if every case that had it still does.
    earlier, later = _rivals(wish, before), _rivals(wish, after)
    if earlier and earlier == later and before.kinds == after.kinds:
        return True
    values = _values_to_try([conditions for _, conditions in (*earlier, *later)], before, after)
    if prod(map(len, values.values())) > MOST_CASES:
        return False
    return all(_is_kept_in(case, wish, before, after) for case in cases(values))


def _rivals(wish: Wish, forecast: Forecast) -> list[tuple[Wish, Conditions]]:
    """List the uncertain wishes for the same key or from the same item, each with its tag's conditions."""
    rivals = []
    for other in forecast.policy.may_get:
        if other.entry.slot == wish.entry.slot or _stands_for(other, wish):
            rivals.append((other, forecast.conditions_of(other)))
    return rivals


def _is_kept_in(case: Case, wish: Wish, before: Forecast, after: Forecast) -> bool:
    """What all kinds of instance had, all must get. What one kind had, one that takes its place must get."""
    had = [_chance(wish, before.supposing({**case, **kind})) for kind in before.kinds]
    has = [_chance(wish, after.supposing({**case, **kind})) for kind in after.kinds]
    if min(has) < min(had) or max(has) < max(had):
        return False
    for old, chance in zip(before.kinds, had, strict=True):
        heirs = [
            its_chance
            for new, its_chance in zip(after.kinds, has, strict=True)
            if _takes_place_of(new, old, before, after)
        ]
        if heirs and max(heirs) < chance:
            return False
    return True


def _takes_place_of(new: Case, old: Case, before: Forecast, after: Forecast) -> bool:
    """A value that stays takes its own place, and any value that is added takes that of one that goes."""
    for fact, value in old.items():
        heirs = after.launch.facts[fact] - before.launch.facts[fact]
        if value in after.launch.facts[fact]:
            heirs = frozenset({value})
        if new[fact] not in heirs:
            return False
    return True


def _chance(wish: Wish, policy: Policy) -> _Chance:
    def is_among(wishes: Iterable[Wish]) -> bool:
        return any(_stands_for(each, wish) for each in wishes)

    if is_among(policy.wishes.values()):
        return _Chance.CERTAIN
    return _Chance.POSSIBLE if is_among(policy.may_get) else _Chance.NONE


def _stands_for(other: Wish, wish: Wish) -> bool:
    """An item with a reference gives each kind of instance its own value, and that is no loss."""
    return gives([other], wish) or (other.tag, other.item) == (wish.tag, wish.item)


def _values_to_try(listed: Sequence[Conditions], before: Forecast, after: Forecast) -> dict[str, set[str]]:
    values: dict[str, set[str]] = defaultdict(lambda: {_ANY_OTHER})
    for conditions in listed:
        for condition in conditions.ifs | conditions.unlesses:
            if before.leaves_open(condition.fact) or after.leaves_open(condition.fact):
                values[condition.fact].add(condition.value)
    return values
