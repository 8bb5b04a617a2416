"""Conditions, such as `if:capacity-type=spot`, which say where a tag applies."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from node_labeler.tags.entries import parse_effect
from node_labeler.tags.facts import HOST_FACTS, INSTANCE_FACTS, Facts, parse_fact_name
from node_labeler.tags.items import BadItem, unquote
from node_labeler.tags.references import cleaned

CAPACITY_TYPES = ("on-demand", "spot", "capacity-block", "scheduled", "interruptible-capacity-reservation")


@dataclass(frozen=True, slots=True)
class Conditions:
    """The conditions of one tag.

    Different facts must all match, and a repeated fact may have any of its values.
    """

    choices: tuple[tuple[str, frozenset[str]], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.choices)

    @property
    def name_hosts(self) -> bool:
        return any(fact in HOST_FACTS for fact, _ in self.choices)

    def hold_for(self, facts: Facts) -> bool:
        return all(_matches(fact, facts.get(fact), wanted) for fact, wanted in self.choices)


def split_conditions(items: Iterable[str]) -> tuple[Conditions, list[str]]:
    """Separate a tag's conditions from its other items."""
    choices: defaultdict[str, set[str]] = defaultdict(set)
    others = []
    for item in items:
        # `if:NoSchedule` is a taint whose key is `if`.
        if item[:3].lower() != "if:" or parse_effect(item[3:]):
            others.append(item)
            continue
        name, _, value = item[3:].partition("=")
        fact, value = parse_fact_name(item, name, (*INSTANCE_FACTS, *HOST_FACTS)), unquote(value)
        if not value or not re.fullmatch(r"[^=*?!]+", value):
            raise BadItem(
                item, "it is not a condition; write if:FACT=VALUE, and repeat it to allow several values"
            )
        if fact == "capacity-type" and (value := value.lower().replace("_", "-")) not in CAPACITY_TYPES:
            raise BadItem(item, f"it is not a capacity type; use {', '.join(CAPACITY_TYPES[:3])}")
        choices[fact].add(value)
    return Conditions(tuple((fact, frozenset(values)) for fact, values in sorted(choices.items()))), others


def _matches(fact: str, value: str, wanted: frozenset[str]) -> bool:
    if fact == "host-prefix":
        return value.startswith(tuple(wanted))
    return value in wanted or cleaned(value) in wanted
