"""References, such as `@pool`, which put a fact into a role's name or a value."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from node_labeler.model import MAX_NAME, ROLE_PREFIX, Entry, value_problem
from node_labeler.own_keys import belongs_in_ledger
from node_labeler.tags.entries import parse_effect, parse_role
from node_labeler.tags.facts import INSTANCE_FACTS, Facts, label_value, parse_fact_name
from node_labeler.tags.items import BadItem, unquote

_PLACEHOLDER = "x"


class MissingFact(BadItem):
    """A taint refers to a fact that the instance does not have."""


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

    def look_up(self, facts: Facts) -> tuple[str, str, str]:
        """Return the values of its two references, and a warning if one is probably not what was meant."""
        # A key that only we can set decides where pods run, so two names must never give the same value.
        is_ordinary = belongs_in_ledger(self.entry.slot)
        name, fact = facts.get(self.name_fact), facts.get(self.value_fact, loosely=is_ordinary)
        spell = _cleaned if is_ordinary else label_value
        value = spell(fact) if fact and not self.entry.annotation else fact
        warning = ""
        if fact and not value:
            warning = f"no character of {fact!a} is valid in a label, so it is left out; use ASCII letters"
        elif "pool" in {self.name_fact, self.value_fact} and facts.get("pool") != facts.get("pool-name"):
            warning = "@pool has Terraform's suffix, which changes when a group is replaced; use @pool-name"
        return name, value, warning

    def resolve(self, name: str, value: str) -> Entry | None:
        """Fill in what `look_up` gave. None means that a reference has no value, so the item is left out."""
        entry = self.entry
        if missing := (not name and self.name_fact) or (not value and self.value_fact):
            if entry.kind == "taint":
                # Leaving a taint out would open the Node to every pod.
                problem = f"@{missing} has no value here; give it one, or limit the tag with an if: condition"
                raise MissingFact(self.text, problem)
            return None
        if self.name_fact:
            entry = replace(entry, key=ROLE_PREFIX + label_value(name))
        return replace(entry, value=value) if self.value_fact else entry


def parse_item(text: str, parse: Callable[[str], Entry], *, has_effect: bool = True) -> Item:
    """Parse an item that may hold references, by giving `parse` a placeholder in the place of each."""
    any_value = parse is parse_role and "=" not in text
    if "@" not in text:
        return Item(text, parse(text), any_value=any_value)
    pair, colon, effect = text.rpartition(":")
    if not (has_effect and colon and parse_effect(effect)):
        pair, colon, effect = text, "", ""
    key, equals, value = pair.partition("=")
    role = unquote(key).removeprefix(ROLE_PREFIX)
    name_fact = value_fact = ""
    if role.startswith("@") and has_effect and (parse is parse_role or role != unquote(key)):
        name_fact, key = parse_fact_name(text, role[1:], INSTANCE_FACTS), ROLE_PREFIX + _PLACEHOLDER
    if unquote(value).startswith("@"):
        value_fact, value = parse_fact_name(text, unquote(value)[1:], INSTANCE_FACTS), _PLACEHOLDER
    try:
        return Item(text, parse(key + equals + value + colon + effect), name_fact, value_fact, any_value)
    except BadItem as bad:
        hint = "; a reference can only be a role's whole name or a whole value" if "@" in key + value else ""
        raise BadItem(text, bad.problem + hint) from None


def _cleaned(text: str) -> str:
    if not value_problem(text):
        return text
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("-_.")[:MAX_NAME].rstrip("-_.")
