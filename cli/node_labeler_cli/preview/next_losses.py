"""Find the labels and taints that a pool's next Node would no longer get. What it may lose counts too."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from math import prod

from node_labeler.model import Owner
from node_labeler.tags.conditions import Conditions
from node_labeler.tags.facts import TAG_FACT, Facts
from node_labeler.tags.items import BadItem
from node_labeler.tags.keys import is_ours
from node_labeler.tags.policy import Policy, Wish
from node_labeler.tags.resolver import next_facts, resolve
from node_labeler.tags.rules import split_tag
from node_labeler_cli.preview.launches import NextLaunch
from node_labeler_cli.preview.reading import Reading

MOST_CASES = 256
"""If the conditions on one key allow more cases than this, they are not tried, and the key may be lost."""
_ANY_OTHER = "any.other.value"


class Forecast:
    """A launch, and the policy that its Node would get."""

    def __init__(self, launch: NextLaunch, reading: Reading) -> None:
        self.launch = launch
        self._reading = reading
        facts = next_facts(launch.instance_tags, launch.inherited, reading.settings)
        settled = {fact: min(values) for fact, values in launch.facts.items() if len(values) == 1}
        self.facts = replace(facts, values={**facts.values, **settled})
        self.policy = self.supposing({})

    def supposing(self, case: Mapping[str, str]) -> Policy:
        """Return the policy if the facts that are not known turned out to have these values."""
        values = dict(self.facts.values)
        tags = {}
        for fact, value in case.items():
            if fact.startswith(TAG_FACT):
                tags[fact.removeprefix(TAG_FACT)] = value
            elif values.get(fact) is None:
                values[fact] = value
        facts = Facts(values, [*self.facts.tags, tags], may_have_more_tags=True)
        launch, reading = self.launch, self._reading
        name = f"of {facts.get('group') or facts.get('pool')}"
        return resolve(
            name, launch.instance_tags, launch.inherited, facts, reading.settings, reading.now.date()
        )

    def chances_of(self, wish: Wish) -> list[bool]:
        """Say, for each kind of instance that the plan allows, whether its Node may get this."""
        choices = {fact: set(values) for fact, values in self.launch.facts.items()}
        return [_gives(all_wishes(self.supposing(case)), wish) for case in _cases(choices)]

    def rivals_of(self, wish: Wish) -> list[tuple[Wish, Conditions]]:
        """List the uncertain wishes for the same key, each with the conditions of its tag."""
        rivals = []
        for other in self.policy.may_get:
            if other.entry.slot == wish.entry.slot:
                rivals.append((other, self._conditions(other.owner, other.tag)))
        return rivals

    def _conditions(self, owner: Owner, key: str) -> Conditions:
        if is_ours(key):
            with suppress(BadItem):
                conditions, _ = split_tag(key, self.launch.tags_of(owner)[key])
                return conditions
        return Conditions()


def all_wishes(policy: Policy) -> list[Wish]:
    return [*policy.wishes.values(), *policy.may_get]


def lost_wishes(before: Forecast, after: Forecast) -> list[Wish]:
    lost = []
    for wish in all_wishes(before.policy):
        if not wish.entry.annotation and not _is_kept(wish, before, after):
            lost.append(wish)
    return lost


def _is_kept(wish: Wish, before: Forecast, after: Forecast) -> bool:
    if _gives(after.policy.wishes.values(), wish):
        return True
    if _follows_image(wish, after):
        return True
    if not _gives(after.policy.may_get, wish) or _becomes_rarer(wish, before, after):
        return False

    # It now depends on facts that are not known, so it is kept only if every case that had it still does.
    earlier, later = before.rivals_of(wish), after.rivals_of(wish)
    if earlier == later:
        return True
    values = _values_to_try([conditions for _, conditions in (*earlier, *later)], before.facts, after.facts)
    if prod(map(len, values.values())) > MOST_CASES:
        return False
    return all(_is_kept_in(case, wish, before, after) for case in _cases(values))


def _follows_image(wish: Wish, after: Forecast) -> bool:
    """An image's id is a generated name, so a value that only follows it is no loss."""
    if "image-id" not in after.launch.facts or "@image-id" not in wish.item:
        return False
    return any(each.item == wish.item for each in all_wishes(after.policy))


def _becomes_rarer(wish: Wish, before: Forecast, after: Forecast) -> bool:
    """Say whether, of a pool's several kinds of instance, no longer all would get it, or no longer any."""
    if not after.launch.facts:
        return False
    had, has = before.chances_of(wish), after.chances_of(wish)
    return (all(had) and not all(has)) or (any(had) and not any(has))


def _is_kept_in(case: Mapping[str, str], wish: Wish, before: Forecast, after: Forecast) -> bool:
    had, has = before.supposing(case), after.supposing(case)
    for each in had.wishes.values():
        if each.item == wish.item and not _gives(has.wishes.values(), each):
            return False
    return all(_gives(all_wishes(has), each) for each in had.may_get if each.item == wish.item)


def _gives(wishes: Iterable[Wish], wanted: Wish) -> bool:
    """A reference that had no known value is still given once its value is known."""
    is_open = "@" in str(wanted.entry)
    for wish in wishes:
        is_same_item = wish.item == wanted.item and wish.entry.kind is wanted.entry.kind
        if wish.entry == wanted.entry or (is_open and is_same_item):
            return True
    return False


def _values_to_try(listed: Sequence[Conditions], before: Facts, after: Facts) -> dict[str, set[str]]:
    values: dict[str, set[str]] = defaultdict(lambda: {_ANY_OTHER})
    for conditions in listed:
        for condition in conditions.ifs | conditions.unlesses:
            if before.get(condition.fact) is None or after.get(condition.fact) is None:
                values[condition.fact].add(condition.value)
    return values


def _cases(values: Mapping[str, set[str]]) -> Iterator[dict[str, str]]:
    for chosen in product(*values.values()):
        yield dict(zip(values, chosen, strict=True))
