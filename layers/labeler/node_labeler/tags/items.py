"""Split a tag's value into items, taking it as people type it."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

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
    """Split the value into items.

    `bare_keys` says that an item needs no '=', which makes `a= b` ambiguous.
    """
    value = unquote(value)
    if value.startswith(("[", "{", "('", '"[\\', '"{\\')):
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
    parsed = _parse(text)
    items: list[str] = []
    for element in parsed if type(parsed) is list else [parsed]:
        if isinstance(element, _Object):
            items += _object_items(element, text)
        else:
            items += split_items(_scalar(element, text), bare_keys=bare_keys)
    return items


def _parse(text: str) -> Any:
    """Read JSON, or a list or dictionary as Ansible and Python print one."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, object_pairs_hook=_Object, parse_int=str, parse_float=str)
    with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
        return _literal(ast.parse(text, mode="eval").body, text)
    raise BadItem(text, "it is not valid JSON; quote each string, or drop the brackets")


def _literal(node: ast.expr | None, text: str) -> Any:
    """Do as `ast.literal_eval` does, but keep repeated keys, and keep numbers as they were written."""
    match node:
        case ast.List(elts) | ast.Tuple(elts) | ast.Set(elts):
            return [_literal(each, text) for each in elts]
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return _Object(
                (_scalar(_literal(key, text), text), _literal(value, text)) for key, value in pairs
            )
        case ast.Constant(str() | bool() | None as value):
            return value
        case ast.Constant(int() | float()):
            return ast.get_source_segment(text, node)
    raise ValueError


def _object_items(pairs: _Object, text: str) -> list[str]:
    fields = [(key.strip(), _scalar(value, text)) for key, value in pairs]
    named = dict(fields)
    if len(named) == len(fields) and _is_taint(named):
        return [f"{named['key']}={named.get('value', '')}:{named['effect']}"]
    return [f"{key}={value}" for key, value in fields]


def _is_taint(fields: dict[str, str]) -> bool:
    """Say whether this is a taint as Terraform and Kubernetes write one, and not labels with those names."""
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
