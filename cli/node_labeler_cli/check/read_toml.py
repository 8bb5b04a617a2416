"""TOML as a tree."""

import tomllib
from bisect import bisect
from contextlib import suppress

import tree_sitter_toml
from tree_sitter import Node

from node_labeler_cli.check.grammar import ParsedText, children
from node_labeler_cli.check.limits import FileBudget, Unreadable, check_depth
from node_labeler_cli.check.templates import mask
from node_labeler_cli.check.tree import Map, PlacedText, Seq, Tree


def read_toml(text: PlacedText, budget: FileBudget) -> tuple[Tree, Unreadable | None]:
    masked = mask(text.value, budget)
    # A masked value reads as digits, which is a valid key and a valid number.
    source = "".join("1" if char >= "\ue000" else char for char in masked.value)
    parsed = ParsedText(text, tree_sitter_toml.language(), budget, source)
    pairs = _pairs(parsed, parsed.root, 0)
    # A line that a template writes is a key, as yet unknown, of the table above it.
    tables = [node for node in children(parsed.root) if node.type == "table"]
    for start, end in masked.own_lines:
        if above := bisect(tables, start, key=lambda table: table.start_byte):
            name = children(tables[above - 1])[0]
            pairs.append(_nested(_keys(parsed, name, 0), Map([(text.part(start, end), Seq([]))])))
    return Map(pairs), parsed.error("TOML")


def _pairs(parsed: ParsedText, parent: Node, depth: int) -> list[tuple[PlacedText, Tree]]:
    check_depth(depth)
    pairs: list[tuple[PlacedText, Tree]] = []
    for node in children(parent):
        parts = children(node)
        if node.type == "pair" and len(parts) > 1:
            value = _value(parsed, parts[-1], depth + 1)
        elif node.type in {"table", "table_array_element"} and parts:
            value = Map(_pairs(parsed, node, depth + 1))
        else:
            pairs += _pairs(parsed, node, depth + 1) if node.is_error else []
            continue
        pairs.append(_nested(_keys(parsed, parts[0], depth), value))
    return pairs


def _nested(keys: list[PlacedText], value: Tree) -> tuple[PlacedText, Tree]:
    for key in reversed(keys[1:]):
        value = Map([(key, value)])
    return keys[0], value


def _keys(parsed: ParsedText, node: Node, depth: int) -> list[PlacedText]:
    check_depth(depth)
    if node.type == "dotted_key":
        return [key for part in children(node) for key in _keys(parsed, part, depth + 1)]
    return [_string(parsed, node)]


def _value(parsed: ParsedText, node: Node, depth: int) -> Tree:
    check_depth(depth)
    if node.type == "inline_table":
        return Map(_pairs(parsed, node, depth))
    if node.type == "array":
        return Seq([_value(parsed, item, depth + 1) for item in children(node)])
    return _string(parsed, node)


def _string(parsed: ParsedText, node: Node) -> PlacedText:
    raw = parsed.text(node)
    if node.type in {"string", "quoted_key"}:
        with suppress(tomllib.TOMLDecodeError):
            return parsed.text(node, tomllib.loads(f"x = {raw.value}")["x"])
        return parsed.text(node, raw.value.strip("\"'"))
    return raw
