"""How release 0.1.0 read a tag's value. This copy is frozen: it is what the current code is held to."""

import json
import re
from typing import Any

from node_labeler.model import ROLE_PREFIX, Effect, Entry, key_problem, value_problem

_QUOTES = {'"': '"', "'": "'", "`": "`", "\u201c": "\u201d", "\u2018": "\u2019"}


class BadItem(Exception):
    """One item of a tag cannot be used. The problem says how to fix it."""

    def __init__(self, item: str, problem: str) -> None:
        super().__init__(problem)
        self.item = item
        self.problem = problem


class _Object(list[tuple[str, Any]]):
    """A JSON object as pairs, so that a repeated key is compared instead of dropped."""


def unquote(text: str) -> str:
    text = text.strip()
    while len(text) >= 2 and _QUOTES.get(text[0]) == text[-1] and text[-1] not in text[1:-1]:
        text = text[1:-1].strip()
    return text


def split_items(value: str, *, bare_keys: bool) -> list[str]:
    """`bare_keys` says that an item needs no '=', which makes `a= b` ambiguous."""
    value = unquote(value)
    if value.startswith(("[", "{", '"[\\', '"{\\')):
        return _json_items(value, bare_keys)
    return [item for part in re.split("[,;]", value) for item in _words(part, bare_keys)]


def _words(text: str, bare_keys: bool) -> list[str]:
    text = re.sub(r" ?: ?", ":", " ".join(text.split()))
    items: list[str] = []
    for word in re.findall(r"(?:[^ ]| (?==))+", text):
        if items and items[-1].endswith("=") and "=" not in word:
            if bare_keys and not items[-1].endswith(" ="):
                key = items[-1]
                raise BadItem(f"{key} {word}", f"it has two readings; write {key}{word} or {key},{word}")
            items[-1] += word
        else:
            items.append(word)
    return [item for word in items if (item := unquote(word.replace(" ", "")))]


def _json_items(text: str, bare_keys: bool) -> list[str]:
    try:
        parsed = json.loads(text, object_pairs_hook=_Object, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        raise BadItem(text, "it is not valid JSON; quote each string, or drop the brackets") from None
    items: list[str] = []
    for element in parsed if type(parsed) is list else [parsed]:
        if isinstance(element, _Object):
            items += _object_items(element, text)
        else:
            items += split_items(_scalar(element, text), bare_keys=bare_keys)
    return items


def _object_items(pairs: _Object, text: str) -> list[str]:
    fields = [(key.strip(), _scalar(value, text)) for key, value in pairs]
    named = dict(fields)
    if len(named) == len(fields) and _is_taint(named):
        return [f"{named['key']}={named.get('value', '')}:{named['effect']}"]
    return [f"{key}={value}" for key, value in fields]


def _is_taint(fields: dict[str, str]) -> bool:
    """Whether this is a taint as Terraform and Kubernetes write one, not labels that share those names."""
    shaped = {"key", "effect"} <= fields.keys() <= {"key", "value", "effect"}
    return shaped and fields["effect"].lower().startswith(("no", "prefer"))


def _scalar(value: object, text: str) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return str(value).lower()
    if value is None:
        return ""
    raise BadItem(text, "it nests too deeply; use a list of strings, or an object of strings")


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


def parse_effect(spelling: str) -> Effect | None:
    text = unquote(spelling).lower()
    return next((effect for effect, pattern in _EFFECTS.items() if re.fullmatch(pattern, text)), None)


def _checked(item: str, key: str, value: str, effect: str = "") -> Entry:
    entry = Entry(unquote(key), unquote(value), effect)
    if problem := key_problem(entry.key) or value_problem(entry.value):
        raise BadItem(item, problem)
    return entry


def read(kind, value):
    """The entries that the tag named. Raises `BadItem` if the release refused it."""
    parse = {"roles": parse_role, "labels": parse_label, "taints": parse_taint}[kind]
    entries = {parse(item) for item in split_items(value, bare_keys=kind == "roles")}
    if len({entry.slot for entry in entries}) < len(entries):
        raise BadItem(value, "two items disagree")
    return entries
