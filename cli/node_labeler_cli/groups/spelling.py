"""Turn --role, --label and --taint into tags, and read tags back. No I/O."""

import re
from collections.abc import Mapping, Sequence, Set

from node_labeler.model import ROLE_PREFIX, Owner
from node_labeler.tags.conditions import Conditions
from node_labeler.tags.keys import PREFIX, numbered_tag
from node_labeler.tags.policy import Wish
from node_labeler.tags.sources import Source
from node_labeler.tags.wishes import SourceWishes
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.preview.tag_limits import MAX_VALUE


def read_tags(name: str, tags: Mapping[str, str], allowed: Set[str]) -> SourceWishes:
    """Read a group's tags. Raises `CannotRun` if one is wrong, whichever instances it would hold."""
    read = SourceWishes.alone(Source(Owner.GROUP, name, tuple(sorted(tags.items()))), allowed)
    for fault in [*read.faults, *read.possible_faults]:
        raise CannotRun(fault.failure.message)
    return read


def spell_tags(kind: str, values: Sequence[str], allowed: Set[str]) -> dict[str, str]:
    """Return the tags for the options of one kind. References and conditions stay as they were typed."""
    # Two options may disagree, which only shows when all are read together.
    _read_options(kind, values, allowed)
    alone = []
    shared = []
    for value in dict.fromkeys(values):
        if _needs_own_tag(kind, value, allowed):
            alone.append(value)
        else:
            shared.append(value)

    items = _items(kind, _read_options(kind, shared, allowed))
    _refuse_too_long(items, "Shorten its prefix.")
    _refuse_too_long(alone, "Split it into several options.")
    if alone and not items:
        tag_values = alone
    else:
        tag_values = _pack(items) + alone
    return {numbered_tag(kind, number): value for number, value in enumerate(tag_values, start=1)}


def _items(kind: str, read: SourceWishes) -> list[str]:
    """Spell each item once, in an order that reads back the same."""
    items = [_spell(kind, wish) for wish in read.wishes.values()]
    with_references = []
    for rule in read.ruleset.variable:
        with_references += [item.text for item in rule.items]
    items += dict.fromkeys(with_references)
    if kind == "roles":
        # `worker= gpu` has two readings, so a role with an empty value comes after the others.
        items.sort(key=lambda item: item.endswith("="))
    return items


def _refuse_too_long(texts: Sequence[str], fix: str) -> None:
    for text in texts:
        if len(text) > MAX_VALUE:
            raise CannotRun(f"{text} is longer than the {MAX_VALUE} characters of a tag. {fix}")


def still_said(key: str, value: str, now: SourceWishes) -> bool:
    """Say whether the group's tags still ask for everything that an earlier tag asked for."""
    try:
        return _requests(read_tags("", {key: value}, now.allowed)) <= _requests(now)
    except CannotRun:
        return False


def _requests(read: SourceWishes) -> set[object]:
    """Put plain items, references and conditional items in one form, so that they can be compared."""
    requests: set[object] = set()
    for wish in read.wishes.values():
        requests.add((Conditions(), wish.entry, "", ""))
    for rule in read.ruleset.variable:
        for item in rule.items:
            requests.add((rule.conditions, item.entry, item.name_fact, item.value_fact))
    return requests


def _read_options(kind: str, values: Sequence[str], allowed: Set[str]) -> SourceWishes:
    try:
        return read_tags("", {f"{PREFIX}{kind}:{n}": value for n, value in enumerate(values)}, allowed)
    except CannotRun as error:
        raise CannotRun(re.sub(r"[Tt]ag 'node-labeler:\w+:\d+'", _flag(kind), str(error))) from None


def _needs_own_tag(kind: str, value: str, allowed: Set[str]) -> bool:
    """Say whether this option needs a tag of its own.

    It does if it has a condition, since a condition limits its whole tag. It also does if a reference
    contains a separator, since that can only be written as JSON.
    """
    rules = _read_options(kind, [value], allowed).ruleset.variable
    if any(not rule.items for rule in rules):
        raise CannotRun(
            f"{_flag(kind)} {value!a} is a condition with nothing to limit. Put the condition and its "
            f"{kind} in one {_flag(kind)}, in quotes and with a space between them."
        )
    for rule in rules:
        has_separator = any(re.search(r"[\s,;]", item.text) for item in rule.items)
        if rule.conditions or has_separator:
            return True
    return False


def _spell(kind: str, wish: Wish) -> str:
    text = str(wish.entry)
    if kind != "roles":
        return text
    role = text.removeprefix(ROLE_PREFIX)
    if wish.any_value:
        return role.removesuffix("=")
    return role


def _pack(items: Sequence[str]) -> list[str]:
    """Fill each tag's value before starting the next. No items give one empty value."""
    values = [""]
    for item in items:
        joined = f"{values[-1]} {item}".lstrip()
        if len(joined) <= MAX_VALUE:
            values[-1] = joined
        else:
            values.append(item)
    return values


def _flag(kind: str) -> str:
    return f"--{kind.removesuffix('s')}"
