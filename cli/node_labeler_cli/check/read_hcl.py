"""Terraform as a tree. A block's labels become keys, and a reference becomes `${var.name}`."""

import re
import textwrap

import tree_sitter_hcl
from tree_sitter import Node

from node_labeler_cli.check.grammar import ParsedText, children
from node_labeler_cli.check.limits import FileBudget, Unreadable, check_depth
from node_labeler_cli.check.tree import Computed, Map, PlacedText, Seq, Tree

_PASS_THROUGH = re.compile(
    r"merge|concat|flatten|coalesce|try|to(map|list|set)|(json|yaml|base64)encode|base64gzip"
)
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "", '\\"': '"', "\\\\": "\\", "$${": "${", "%%{": "%{"}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))
_WRAPPERS = frozenset({"expression", "literal_value", "template_expr", "collection_value"})
_PUNCTUATION = re.compile(r"(block|object|tuple)_(start|end)")


def read_hcl(text: PlacedText, budget: FileBudget) -> tuple[Map, Unreadable | None]:
    parsed = ParsedText(text, tree_sitter_hcl.language(), budget)
    return Map(_pairs(parsed, parsed.root, 0)), parsed.error("HCL")


def _pairs(parsed: ParsedText, parent: Node, depth: int) -> list[tuple[PlacedText, Tree]]:
    check_depth(depth)
    pairs: list[tuple[PlacedText, Tree]] = []
    for node in children(parent):
        parts = _operands(node)
        if node.type in {"attribute", "object_elem"} and len(parts) > 1:
            pairs.append((_key(parsed, parts[0]), _value(parsed, parts[-1], depth + 1)))
        elif node.type == "block":
            first, *labels = (_key(parsed, part) for part in parts if part.type != "body")
            value = Map(_pairs(parsed, node, depth + 1))
            for label in reversed(labels):
                value = Map([(label, value)])
            pairs.append((first, value))
        elif node.type in {"body", "object"} or node.is_error:
            pairs += _pairs(parsed, node, depth + node.is_error)
    return pairs


def _key(parsed: ParsedText, node: Node) -> PlacedText:
    raw = parsed.text(node).value
    return parsed.text(node, f"${{{raw[1:-1]}}}" if raw.startswith("(") else raw.strip('"'))


def _value(parsed: ParsedText, node: Node, depth: int) -> Tree:
    check_depth(depth)
    parts, raw = _operands(node), parsed.text(node)
    while node.type in _WRAPPERS and len(parts) == 1:
        node, parts = parts[0], _operands(parts[0])
    if node.type in {"string_lit", "quoted_template"}:
        return parsed.text(node, _ESCAPE.sub(lambda found: _ESCAPES[found[0]], raw.value[1:-1]))
    if node.type == "heredoc_template":
        body = raw.value.partition("\n")[2].rpartition("\n")[0] + "\n"
        return parsed.text(node, textwrap.dedent(body).replace("$${", "${"))
    if node.type == "object":
        return Map(_pairs(parsed, node, depth))
    if node.type == "null_lit":
        return Seq([])
    if node.type.endswith("_lit"):
        return raw
    if re.fullmatch(r"[\w.-]+", raw.value):
        return parsed.text(node, f"${{{raw.value}}}")
    return _expression(parsed, node, parts, depth)


def _expression(parsed: ParsedText, node: Node, parts: list[Node], depth: int) -> Tree:
    name = ""
    if node.type == "function_call" and parts:
        name, parts = parsed.text(parts[0]).value, [each for part in parts[1:] for each in _operands(part)]
    values = [_value(parsed, part, depth + 1) for part in parts]
    if node.type == "conditional":
        return Seq(values[1:])
    if node.type == "tuple":
        return Seq(values)
    if _PASS_THROUGH.fullmatch(name) or (node.type == "expression" and len(values) == 1):
        return values[0] if len(values) == 1 else Seq(values)
    match name, values:
        case "join", [PlacedText(separator), Seq(items)] if len(separator) < 10 and all(
            isinstance(i, PlacedText) for i in items
        ):
            return parsed.text(
                node, separator.join(item.value for item in items if isinstance(item, PlacedText))
            )
    return Computed(parsed.text(node), values)


def _operands(node: Node) -> list[Node]:
    return [child for child in children(node) if not _PUNCTUATION.fullmatch(child.type)]
