"""YAML and JSON as trees, CloudFormation's functions included."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import yaml

from node_labeler_cli.check.languages import JSON_COMMENT, JSON_START
from node_labeler_cli.check.limits import MAX_VALUES, FileBudget, Unreadable, check_depth
from node_labeler_cli.check.templates import Masked, mask
from node_labeler_cli.check.tree import Computed, Map, PlacedText, Seq, Tree

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_LABEL_KEYS = re.compile(r"(?i)(node-?)?labels?\+?|kubelet-?(extra)?args?\+?|flags")
_NOT_YAML = re.compile(
    "(?m)^(?:```|%YAML|%TAG).*|[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]"
)
"""A fence left over from pasting, a directive cut off from its document, and control characters."""
_STRING_OR_COMMENT = re.compile(
    rf""""(?:[^"\\]++|\\.)*+"?|'[^']*+'?|(?<![^\s,{{\[])(?P<comment>{JSON_COMMENT})"""
)
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
"""Half of an emoji as JSON writes it, which YAML forbids."""


def documents(text: PlacedText) -> Iterator[PlacedText]:
    """Split apart, so that one broken document does not hide the others."""
    starts = [found.start() for found in re.finditer(r"(?m)^---(?=\s|$)", text.value)]
    return (text.part(start, end) for start, end in pairwise([0, *starts, len(text.value)]) if start < end)


def read_yaml(text: PlacedText, budget: FileBudget) -> Tree | None:
    """Read one document. Raise `Unreadable` if it is not YAML, even with its template syntax hidden."""
    if (separators := sum(map(text.value.count, ("- ", ": ", ",")))) > MAX_VALUES:
        budget.spend_values(separators)  # This refuses the file now, rather than after parsing that much.
    source = _as_yaml(text.value)
    attempts = [Masked(source), mask(source, budget)]
    if re.search(r"\{[{%#]", source):  # These often parse as YAML, but as something else.
        attempts.reverse()
    offset = 0
    for masked in attempts:
        try:
            return _Composer(text, masked, budget).document()
        except yaml.YAMLError as error:
            offset = offset or getattr(getattr(error, "problem_mark", None), "index", 0)
    raise Unreadable("it is not valid YAML or JSON", offset)


def _as_yaml(source: str) -> str:
    """Hide what the parser would choke on, keeping every other character where it is."""
    if JSON_START.match(source):
        source = _STRING_OR_COMMENT.sub(lambda f: re.sub(".", " ", f[0]) if f["comment"] else f[0], source)
    source = _NOT_YAML.sub(lambda found: " " * len(found[0]), source)
    return _SURROGATE_ESCAPE.sub(r"\\ufffd", source)


def _matters(key: str, value: Tree) -> bool:
    """Say whether lines that a template writes under this key could hold labels that we would then miss."""
    all_included = isinstance(value, PlacedText) and not value.value.strip()
    return bool(_LABEL_KEYS.fullmatch(key)) or (all_included and key.lower() == "userdata")


class _Composer:
    """Works from the parser's events, so that depth and the growth of anchors are bounded as they come."""

    def __init__(self, text: PlacedText, masked: Masked, budget: FileBudget) -> None:
        self._text = text
        self._masked = masked
        self._budget = budget
        self._events: Iterator[Any] = yaml.parse(masked.value, _LOADER)
        self._anchors: dict[str, tuple[Tree, int]] = {}
        self._size = 0

    def document(self) -> Tree | None:
        roots = [self._node(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)]
        return roots[0] if roots else None

    def _node(self, event: Any, depth: int) -> Tree:
        check_depth(depth)
        before, start = self._size, event.start_mark.index
        end: int = event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                return Computed(self._text.part(start, end), [])
            tree, size = self._anchors[event.anchor]
            self._grow(size)
            return tree
        self._grow(1)
        if isinstance(event, yaml.ScalarEvent):
            tree = self._text.part(start, end, self._masked.restore(event.value))
        else:
            items = []
            while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
                items.append(self._node(child, depth + 1))
            end = getattr(child.end_mark, "index", end)
            tree = self._map(items) if isinstance(event, yaml.MappingStartEvent) else Seq(items)
        tree = self._function(event.tag or "", tree, start, end)
        if event.anchor:
            self._anchors[event.anchor] = tree, self._size - before
        return tree

    def _map(self, items: list[Tree]) -> Map:
        pairs: list[tuple[PlacedText, Tree]] = []
        merged: list[tuple[PlacedText, Tree]] = []
        for key, value in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key, PlacedText):
                continue
            if key.value == "<<":
                sources = value.items if isinstance(value, Seq) else [value]
                merged += [pair for source in sources if isinstance(source, Map) for pair in source.pairs]
            elif key.start in self._masked.includes and _matters(key.value, value):
                pairs.append(
                    (key, Seq([value, Computed(self._text.part(*self._masked.includes[key.start]), [])]))
                )
            else:
                pairs.append((key, value))
        own = {key.value for key, _ in pairs}
        return Map(pairs + [pair for pair in merged if pair[0].value not in own])

    def _function(self, tag: str, tree: Tree, start: int, end: int) -> Tree:
        """Return a CloudFormation function, in either spelling, as the nearest plain value."""
        name, argument = tag.removeprefix("!"), tree
        if isinstance(tree, Map) and len(tree.pairs) == 1 and re.match("Ref$|Fn::", tree.pairs[0][0].value):
            name, argument = tree.pairs[0][0].value.removeprefix("Fn::"), tree.pairs[0][1]
        match name, argument:
            case "Ref" | "GetAtt" | "ImportValue", PlacedText(value):
                return self._text.part(start, end, f"${{{value}}}")
            case "Base64" | "Sub", PlacedText() | Computed():
                return argument
            case "Sub", Seq([PlacedText() as template, *_]):
                return template
            case "If", Seq([_, *branches]):
                return Seq(branches)
            case "Join", Seq([PlacedText(separator), Seq(parts)]):
                words = [part.value if isinstance(part, PlacedText) else "${...}" for part in parts]
                self._budget.spend_bytes(sum(len(word) + len(separator) for word in words))
                joined = self._text.part(start, end, separator.join(words))
                rest = [part for part in parts if not isinstance(part, PlacedText)]
                return Seq([joined, *rest]) if rest else joined
            case "FindInMap" | "Select" | "ImportValue" | "GetAtt" | "Join", _:
                return Computed(self._text.part(start, end), [argument])
        return tree

    def _grow(self, count: int) -> None:
        self._size += count
        self._budget.spend_values(count)
