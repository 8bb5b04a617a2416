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
    _read_options(kind, values, allowed)
    alone = [value for value in dict.fromkeys(values) if _needs_own_tag(kind, value, allowed)]
    shared = _read_options(kind, [value for value in values if value not in alone], allowed)
    items = [_spell(kind, wish) for wish in shared.wishes.values()]
    items += dict.fromkeys(item.text for rule in shared.ruleset.variable for item in rule.items)
    if kind == "roles":
        # `worker= gpu` has two readings, so a role with an empty value comes after the others.
        items.sort(key=lambda item: item.endswith("="))
    for text in (*items, *alone):
        if len(text) > MAX_VALUE:
            fix = "Split it into several options." if text in alone else "Shorten its prefix."
            raise CannotRun(f"{text} is longer than the {MAX_VALUE} characters of a tag. {fix}")
    packed = _pack(items) if items or not alone else []
    return {numbered_tag(kind, n): value for n, value in enumerate([*packed, *alone], 1)}


def still_said(key: str, value: str, now: SourceWishes) -> bool:
    """Say whether the group's tags still ask for everything that an earlier tag asked for."""
    try:
        return _requests(read_tags("", {key: value}, now.allowed)) <= _requests(now)
    except CannotRun:
        return False


def _requests(read: SourceWishes) -> set[object]:
    plain = {(Conditions(), wish.entry, "", "") for wish in read.wishes.values()}
    ruled = {
        (rule.conditions, item.entry, item.name_fact, item.value_fact)
        for rule in read.ruleset.variable
        for item in rule.items
    }
    return {*plain, *ruled}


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
    return any(rule.conditions or re.search(r"[\s,;]", item.text) for rule in rules for item in rule.items)


def _spell(kind: str, wish: Wish) -> str:
    if kind != "roles":
        return str(wish.entry)
    return str(wish.entry).removeprefix(ROLE_PREFIX).removesuffix("=" if wish.any_value else "")


def _pack(items: Sequence[str]) -> list[str]:
    values = [""]
    for item in items:
        joined = f"{values[-1]} {item}".lstrip()
        values[-1:] = [joined] if len(joined) <= MAX_VALUE else [values[-1], item]
    return values


def _flag(kind: str) -> str:
    return f"--{kind.removesuffix('s')}"
