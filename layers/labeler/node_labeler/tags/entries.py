"""Read one item as a role, a label or a taint."""

import re

from node_labeler.model import ROLE_PREFIX, Effect, Entry, key_problem, value_problem
from node_labeler.tags.items import BadItem, unquote

# Spelled out so that kubectl's removal form, `key:NoSchedule-`, is never read as an addition.
_EFFECTS = {
    Effect.NO_SCHEDULE: "no[-_]?schedule",
    Effect.PREFER_NO_SCHEDULE: "prefer[-_]?no[-_]?schedule",
    Effect.NO_EXECUTE: "no[-_]?execute",
}
_EFFECT_NAMES = "NoSchedule, PreferNoSchedule or NoExecute"


def parse_role(item: str) -> Entry:
    name, _, value = item.partition("=")
    name = unquote(name).removeprefix(ROLE_PREFIX)
    if "/" in name:
        raise BadItem(item, "a role has no prefix of its own; move it to node-labeler:labels")
    if ":" in item and parse_effect(item.rpartition(":")[2]):
        raise BadItem(item, "it has a taint's effect; move it to node-labeler:taints")
    return _checked(item, ROLE_PREFIX + name, value)


def parse_label(item: str) -> Entry:
    key, equals, value = item.partition("=")
    if ":" in item and parse_effect(item.rpartition(":")[2]):
        raise BadItem(item, "it has a taint's effect; move it to node-labeler:taints")
    if not equals:
        raise BadItem(item, "it has no '='; write key=value, or key= for an empty value")
    return _checked(item, key, value)


def parse_taint(item: str) -> Entry:
    key, _, value = item.partition("=")
    if ":" in item:
        rest, _, spelling = item.rpartition(":")
        key, _, value = rest.partition("=")
    elif parse_effect(value):
        spelling, value = value, ""
    else:
        raise BadItem(item, f"it has no effect; end it with a colon and {_EFFECT_NAMES}")
    effect = parse_effect(spelling)
    if effect is None:
        raise BadItem(item, f"{spelling!a} is not an effect; use {_EFFECT_NAMES}")
    return _checked(item, key, value, effect.value)


def parse_annotation(item: str, *, verbatim: bool = False) -> Entry:
    """`verbatim` says that the item came from a JSON object, so any quotes in its value are meant."""
    key, equals, value = item.partition("=")
    if not equals:
        raise BadItem(
            item, "it has no '='; write key=value, or use a JSON object for a value with spaces or commas"
        )
    if problem := key_problem(unquote(key)):
        raise BadItem(item, problem)
    if re.search("[\ud800-\udfff]", value):
        raise BadItem(item, "its value is not valid Unicode; type it again")
    return Entry(unquote(key), value if verbatim else unquote(value), annotation=True)


def parse_effect(spelling: str) -> Effect | None:
    text = unquote(spelling).lower()
    return next((effect for effect, pattern in _EFFECTS.items() if re.fullmatch(pattern, text)), None)


def _checked(item: str, key: str, value: str, effect: str = "") -> Entry:
    entry = Entry(unquote(key), unquote(value), effect)
    if problem := key_problem(entry.key) or value_problem(entry.value):
        raise BadItem(item, problem)
    return entry
