"""The conditions `if:FACT=VALUE` and `unless:FACT=VALUE`, which say where a tag applies."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache

from node_labeler.model import MOST_NODES
from node_labeler.tags.entries import parse_effect
from node_labeler.tags.facts import HOST_FACTS, INSTANCE_FACTS, POOL_FACTS, Facts, parse_fact_name
from node_labeler.tags.items import BadItem, unquote

CAPACITY_TYPES = ("on-demand", "spot", "capacity-block", "scheduled", "interruptible-capacity-reservation")

_ENDS = re.compile(r"^[\s()\[\]{}]+|[\s()\[\]{}]+$")
_INNER_RUN = re.compile(r"(?<=[\w.-])[^\w.-]+(?=[\w.-])", re.ASCII)


class Reach(Enum):
    """Whether something holds for an instance, of which some facts may not be known."""

    NEVER = auto()
    MAYBE = auto()
    ALWAYS = auto()


@dataclass(frozen=True, slots=True, order=True)
class Condition:
    fact: str
    value: str

    def holds_for(self, facts: Facts) -> bool:
        """Say whether it is certain to hold."""
        return self.reach(facts) is Reach.ALWAYS

    def reach(self, facts: Facts) -> Reach:
        names = POOL_FACTS if self.fact in POOL_FACTS else [self.fact]
        reach = Reach.NEVER
        for name in names:
            value = facts.get(name)
            if value is None:
                reach = Reach.MAYBE
            elif self._matches(value):
                return Reach.ALWAYS
        return reach

    def _matches(self, value: str) -> bool:
        if self.fact == "host-prefix":
            return value.startswith(self.value)
        return self.value in _spellings(value)


@dataclass(frozen=True, slots=True)
class Conditions:
    """The conditions of one tag."""

    ifs: frozenset[Condition] = frozenset()
    """Different facts must all match, and a repeated fact may have any of its values."""
    unlesses: frozenset[Condition] = frozenset()
    """None of these may match."""

    def __bool__(self) -> bool:
        return bool(self.ifs or self.unlesses)

    @property
    def name_hosts(self) -> bool:
        return any(each.fact in HOST_FACTS for each in self.ifs)

    def reach(self, facts: Facts) -> Reach:
        is_certain = True
        for fact in {each.fact for each in self.ifs}:
            alternatives = {each.reach(facts) for each in self.ifs if each.fact == fact}
            if alternatives == {Reach.NEVER}:
                return Reach.NEVER
            if Reach.ALWAYS not in alternatives:
                is_certain = False

        exceptions = {each.reach(facts) for each in self.unlesses}
        if Reach.ALWAYS in exceptions:
            return Reach.NEVER
        return Reach.ALWAYS if is_certain and Reach.MAYBE not in exceptions else Reach.MAYBE

    def with_stray_words(self, words: Sequence[str]) -> "Conditions":
        """Return conditions that also hold if the words were meant as part of an `if:`.

        Each may be one more value, as in `if:pool=gpu,ml`, or they may be the rest of one that has spaces.
        """
        ifs = set(self.ifs)
        for condition in self.ifs:
            for value in (*words, "-".join([condition.value, *words])):
                ifs.add(Condition(condition.fact, value))
        return replace(self, ifs=frozenset(ifs))

    def sure_of_pool(self) -> "Conditions":
        """Return conditions that also leave out an instance which might be in an excepted pool."""
        if not any(each.fact in POOL_FACTS for each in self.unlesses):
            return self
        return replace(self, unlesses=self.unlesses | {Condition("pool", "")})


def split_conditions(items: Iterable[str]) -> tuple[Conditions, list[str]]:
    """Separate a tag's conditions from its other items."""
    conditions: dict[str, set[Condition]] = {"if": set(), "unless": set()}
    others = []
    for item in items:
        word, colon, rest = item.partition(":")
        # `if:NoSchedule` is a taint whose key is `if`.
        if colon and word.lower() in conditions and not parse_effect(rest):
            conditions[word.lower()].add(_parse(item, word.lower(), rest))
        else:
            others.append(item)
    return Conditions(*map(frozenset, conditions.values())), others


def _parse(item: str, word: str, text: str) -> Condition:
    name, _, value = text.partition("=")
    fact, value = parse_fact_name(item, name, (*INSTANCE_FACTS, *HOST_FACTS)), unquote(value)
    if not re.fullmatch(r"[^=*?!]+", value):
        raise BadItem(item, f"it is not a condition; write {word}:FACT=VALUE, and repeat it for each value")
    if fact == "capacity-type" and (value := value.lower().replace("_", "-")) not in CAPACITY_TYPES:
        raise BadItem(item, f"it is not a capacity type; use {', '.join(CAPACITY_TYPES[:3])}")
    return Condition(fact, value)


@lru_cache(maxsize=2 * MOST_NODES)
def _spellings(fact: str) -> frozenset[str]:
    """List the ways to write a fact in a condition, where a space would end the item."""
    texts = (fact, _ENDS.sub("", fact) or fact)
    return frozenset((*texts, *(_INNER_RUN.sub("-", text) for text in texts)))
