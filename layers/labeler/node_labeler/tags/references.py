"""References, such as `@pool`, which put a fact into a role's name or a value."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from node_labeler.model import MAX_NAME, ROLE_PREFIX, Entry, Kind, value_problem
from node_labeler.own_keys import belongs_in_ledger
from node_labeler.tags.entries import parse_effect, parse_role
from node_labeler.tags.facts import INSTANCE_FACTS, Facts, label_value, parse_fact_name
from node_labeler.tags.items import BadItem, unquote

_PLACEHOLDER = "x"


class MissingFact(BadItem):
    """A taint refers to a fact that the instance does not have."""


class Lookup(NamedTuple):
    """The values of an item's two references. None stands for a fact that is not known."""

    name: str | None
    value: str | None
    warning: str
    """Set if a value is probably not what was meant."""

    @property
    def is_known(self) -> bool:
        return self.name is not None and self.value is not None


NO_LOOKUP = Lookup("", "", "")


@dataclass(frozen=True, slots=True)
class Item:
    """One role, label, taint or annotation as it was written.

    Its entry has a placeholder for each reference.
    """

    text: str
    entry: Entry
    name_fact: str = ""
    value_fact: str = ""
    any_value: bool = False

    @property
    def has_reference(self) -> bool:
        return bool(self.name_fact or self.value_fact)

    def look_up(self, facts: Facts) -> Lookup:
        is_ordinary = belongs_in_ledger(self.entry.slot)
        name = facts.get(self.name_fact)
        fact = facts.get(self.value_fact, loosely=is_ordinary)

        if not fact or self.entry.annotation:
            value = fact
        elif is_ordinary:
            value = _cleaned(fact)
        else:
            # A key that only we can set decides where pods run, so two names must never give the same value.
            value = label_value(fact)

        warning = ""
        if fact and not value:
            warning = f"no character of {fact!a} is valid in a label, so it is left out; use ASCII letters"
        elif "pool" in {self.name_fact, self.value_fact} and facts.get("pool") != facts.get("pool-name"):
            warning = "@pool has a generated part, which changes when a group is replaced; use @pool-name"
        return Lookup(name, value, warning)

    def resolve(self, lookup: Lookup) -> Entry | None:
        """Fill in what `look_up` gave. None means that a reference has no value, so the item is left out.

        A reference whose fact is not known stays in the entry.
        """
        entry = self.entry
        for fact, found in ((self.name_fact, lookup.name), (self.value_fact, lookup.value)):
            if fact and found == "" and entry.kind is Kind.TAINT:
                # Leaving a taint out would open the Node to every pod.
                problem = f"@{fact} has no value here; give it one, or limit the tag with an if: condition"
                raise MissingFact(self.text, problem)
            if fact and found == "":
                return None

        if self.name_fact:
            role = f"@{self.name_fact}" if lookup.name is None else label_value(lookup.name)
            entry = replace(entry, key=ROLE_PREFIX + role)
        if self.value_fact:
            entry = replace(entry, value=f"@{self.value_fact}" if lookup.value is None else lookup.value)
        return entry


def parse_item(text: str, parse: Callable[[str], Entry], *, has_effect: bool) -> Item:
    """Parse an item that may hold references, by giving `parse` a placeholder in the place of each."""
    any_value = parse is parse_role and "=" not in text
    if "@" not in text:
        return Item(text, parse(text), any_value=any_value)

    pair, colon, effect = text.rpartition(":")
    if not (has_effect and colon and parse_effect(effect)):
        pair, colon, effect = text, "", ""
    key, equals, value = pair.partition("=")

    name_fact = value_fact = ""
    role = unquote(key).removeprefix(ROLE_PREFIX)
    is_role = has_effect and (parse is parse_role or role != unquote(key))
    if is_role and role.startswith("@"):
        name_fact = parse_fact_name(text, role[1:], INSTANCE_FACTS)
        key = ROLE_PREFIX + _PLACEHOLDER
    if unquote(value).startswith("@"):
        value_fact = parse_fact_name(text, unquote(value)[1:], INSTANCE_FACTS)
        value = _PLACEHOLDER

    try:
        return Item(text, parse(key + equals + value + colon + effect), name_fact, value_fact, any_value)
    except BadItem as bad:
        hint = "; a reference can only be a role's whole name or a whole value" if "@" in key + value else ""
        raise BadItem(text, bad.problem + hint) from None


def _cleaned(text: str) -> str:
    if not value_problem(text):
        return text
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("-_.")[:MAX_NAME].rstrip("-_.")
