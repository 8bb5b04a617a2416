"""Hide the annotation values that a plan marks as sensitive.

Terraform marks a group's whole set of tags if one is sensitive, so a mark hides no label and no taint. The
values are hidden once the preview is made, so a mark cannot change the verdict.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, cast

from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import Entry, NodeGroup
from node_labeler.reasons import printable
from node_labeler.tags.facts import TAG_FACT
from node_labeler.tags.items import BadItem, split_items, unquote
from node_labeler.tags.keys import is_ours, mistyped_as
from node_labeler_cli.preview.model import Preview, TagDiff
from node_labeler_cli.preview.overlay import CLUSTER
from node_labeler_cli.preview.terraform.resources import ResourceChange

_Tag = tuple[str, str]


def without_secrets(preview: Preview, resources: Sequence[ResourceChange], snapshot: Snapshot) -> Preview:
    marked: set[_Tag] = set()
    planned: list[Mapping[str, str | None]] = []
    for resource in resources:
        for state in filter(None, (resource.before, resource.after)):
            planned.append(state.tags)
            if state.is_sensitive:
                marked.update(_tags([state.tags]))
    if not marked:
        return preview
    mask = _Mask(marked, set(_tags([*planned, *_live_tags(snapshot)])))
    return cast(Preview, mask.over(preview)) if mask.tags else preview


class _Mask:
    def __init__(self, marked: set[_Tag], everywhere: set[_Tag]) -> None:
        self.tags = {tag for tag in marked if _gives_annotations(tag[0])}
        """The tags whose values are hidden."""
        self._values: dict[str, set[str]] = {}
        """The hidden values of each annotation."""
        self._tails: set[str] = set()
        """The keys that may be the end of the value before them, as in `a=Basic dXNlcg==`."""
        self._quoted: set[str] = set()
        """How an error would quote a hidden tag, or one of its items."""
        self._stand_ins: dict[str, str] = {}
        self._seen: dict[int, Any] = {}

        for _, text in self.tags:
            self._quoted.update(map(ascii, [text, unquote(text), *_items(text)]))
            for name, value in _annotations(text):
                self._values.setdefault(name, set()).update({value, unquote(value)})
                if not value.strip("="):
                    self._tails.add(name)
        for key, text in everywhere:
            if _gives_annotations(key):
                self._follow_references(text, marked)

    def _follow_references(self, text: str, marked: set[_Tag]) -> None:
        """An annotation may take its value from another tag."""
        for name, reference in _annotations(text):
            for key, value in marked:
                if _folded(unquote(reference)) == _folded(f"@{TAG_FACT}{key}"):
                    self.tags.add((key, value))
                    self._values.setdefault(name, set()).add(value)

    def over(self, data: Any) -> Any:
        """Return a copy of any part of a preview, with nothing in it that is hidden."""
        if id(data) not in self._seen:
            # The original is kept too, so that no other object can be given its id.
            self._seen[id(data)] = (data, self._copy(data))
        return self._seen[id(data)][1]

    def _copy(self, data: Any) -> Any:
        if type(data) is str:
            return self._text(data)
        if isinstance(data, Entry):
            return self._entry(data)
        if isinstance(data, TagDiff):
            return replace(
                data, before=self._tag(data.key, data.before), after=self._tag(data.key, data.after)
            )
        if is_dataclass(data) and not isinstance(data, type):
            values = {each.name: self.over(getattr(data, each.name)) for each in fields(data) if each.init}
            return replace(data, **values)
        if isinstance(data, Mapping):
            return {self.over(key): self.over(value) for key, value in data.items()}
        if type(data) in {list, tuple, set, frozenset}:
            return type(data)(map(self.over, data))
        if isinstance(data, tuple):  # It is a named tuple.
            return type(data)(*map(self.over, data))
        return data

    def _entry(self, entry: Entry) -> Entry:
        if not (entry.annotation and entry.value in self._values.get(entry.key, ())):
            return entry
        return replace(entry, key=self._key(entry.key), value=self._stand_in(entry.value))

    def _key(self, name: str) -> str:
        return self._stand_in(name) if name in self._tails else name

    def _tag(self, key: str, value: str | None) -> str | None:
        return self._stand_in(value) if value and (key, value) in self.tags else value

    def _text(self, text: str) -> str:
        for quoted in self._quoted:
            start, found, _ = text.partition(f"item {quoted}: ")
            if found:  # What is wrong with an item may quote a part of it.
                return f"{start}a sensitive item: it cannot be used. To see why, give the tag to plan --tag."
            text = text.replace(f"item {quoted}", "a sensitive item")
        for name, values in self._values.items():
            start, *rests = re.split(rf"(?<![\w./-]){re.escape(name)}=", text)
            text = f"{self._key(name)}=".join([start, *(self._hide_start(rest, values) for rest in rests)])
        return text

    def _hide_start(self, text: str, values: Iterable[str]) -> str:
        """Hide the value with which the text begins. A message may have escaped it, or cut it short."""
        for value in sorted(filter(None, values), key=len, reverse=True):
            for spelling in (value, printable(value), ascii(value)[1:-1]):
                if text.startswith(spelling):
                    return self._stand_in(value) + text.removeprefix(spelling)
                start, dots, rest = text.partition("...")
                if start and dots and spelling.startswith(start):
                    return self._stand_in(value) + rest
        return text

    def _stand_in(self, value: str) -> str:
        """Each value has a number of its own, so that a change still reads as one."""
        return self._stand_ins.setdefault(value, f"(sensitive-{len(self._stand_ins) + 1})")


def _gives_annotations(key: str) -> bool:
    """A mistyped key gives none, but its value is no less secret."""
    meant = key if is_ours(key) else mistyped_as(key)
    return meant is not None and _folded(meant).partition(":")[2].startswith("an")


def _items(text: str) -> list[str]:
    try:
        return split_items(text, bare_keys=False)
    except BadItem:
        return []


def _annotations(text: str) -> Iterator[tuple[str, str]]:
    for item in _items(text):
        name, equals, value = item.partition("=")
        if equals and not name.lower().startswith(("if:", "unless:")):
            yield unquote(name), value


def _tags(holders: Iterable[Mapping[str, str | None]]) -> Iterator[_Tag]:
    for tags in holders:
        for key, value in tags.items():
            if value:
                yield key, value


def _live_tags(snapshot: Snapshot) -> Iterator[Mapping[str, str]]:
    yield CLUSTER.tags(snapshot) or {}
    yield from (group.tags for group in snapshot.groups.values())
    yield from (instance.tags for instance in snapshot.instances.values())
    yield from (each.tags for each in snapshot.node_groups.values() if isinstance(each, NodeGroup))


def _folded(text: str) -> str:
    return "".join(text.split()).lower()
