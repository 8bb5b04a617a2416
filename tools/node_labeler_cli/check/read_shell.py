"""Find label flags in a script, a systemd unit or a command line."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import tree_sitter_bash

from node_labeler_cli.check.grammar import Parsed
from node_labeler_cli.check.limits import Budget
from node_labeler_cli.check.templates import EXPRESSION
from node_labeler_cli.check.tree import Text, Tree

_SUBSTITUTION = rf"{EXPRESSION}|\$\((?:[^()]{{1,500}}+|\([^()]{{0,500}}+\)){{0,20}}+\)|`[^`]{{0,500}}+`"
_GAP = r"(?:[ \t]|\\\n)"
# The flag is often inside another's quotes, so its value is found by shape, not by the script's syntax.
_FLAG = re.compile(
    rf"""(?:--node[-_]labels?(?:=|["']?,?{_GAP}++(?!-))|(?<![\w./-])node-labels=)"""
    rf"""(?P<value>(?:{_SUBSTITUTION}|,{_GAP}++(?=["']?[\w.-]++[/=])|\\\n|\\[^n]|[^\s;|&<>()\\])++)"""
)
_ITEM = re.compile(rf"(?:{_SUBSTITUTION}|[^,])++")
_QUOTING = re.compile(r"""\\\n\s*+|["'\\\u2018\u2019\u201c\u201d]|^\[|\][\]}]*+$""")
_HANDED_ON = re.compile(r"""(?i)kubelet-?extra-?args[= ]++["']?(?P<value>\$\{?(?P<name>[\w.]++)\}?)""")
_TAG = re.compile(
    r"""(?i)\bKey["']?\s*[=:]\s*["']?(?P<key>node-labeler:[\w:.-]*+)["']?\s*,\s*["']?Value["']?\s*[=:]\s*"""
    r"""(?:"(?P<double>[^"]*+)"|'(?P<single>[^']*+)'|(?P<bare>[^,"'}\n\\]*+))"""
)
_PRINTS = frozenset({"echo", "printf"})
_NEVER_CONFIGURES = frozenset({"grep", "egrep", "logger"})
_KEEPS_OUTPUT = frozenset({"pipeline", "redirected_statement", "command_substitution", "ERROR"})


@dataclass
class Script:
    code: Text
    """With comments, messages and here-documents blanked out."""
    documents: list[Text] = field(default_factory=list)
    variables: defaultdict[str, list[Tree]] = field(default_factory=lambda: defaultdict(list))

    def label_lists(self) -> Iterator[Text]:
        return (self.code.part(*found.span("value")) for found in _FLAG.finditer(self.code.value))

    def unknown_arguments(self) -> Iterator[tuple[str, Text]]:
        """Variables that are handed to the kubelet whole, and that the script does not set."""
        for found in _HANDED_ON.finditer(self.code.value):
            if found["name"] not in self.variables:
                yield found["name"], self.code.part(*found.span("value"))

    def tags(self) -> Iterator[tuple[Text, Text]]:
        """Our tags, as the AWS CLI takes them."""
        for found in _TAG.finditer(self.code.value):
            start, end = found.span(found.lastgroup or 0)
            value = re.sub(r"\s+(--|Key=|ResourceId=).*", "", self.code.value[start:end])
            yield self.code.part(*found.span("key")), self.code.part(start, end, value)


def read_shell(text: Text, budget: Budget) -> Script:
    parsed = Parsed(text, tree_sitter_bash.language(), budget)
    script, code = Script(text), list(text.value)
    # With each node, whether its output is kept. An `echo` to a file may well be writing the kubelet's flags.
    stack = [(parsed.root, False)]
    while stack:
        node, kept = stack.pop()
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        command = parsed.text(name).value if name and node.type == "command" else ""
        if (
            node.type in {"comment", "heredoc_body"}
            or command in _NEVER_CONFIGURES
            or (command in _PRINTS and not kept)
        ):
            part = parsed.text(node)
            if node.type == "heredoc_body":
                script.documents.append(part)
            code[part.start : part.end] = re.sub(".", " ", part.value)
            continue
        if node.type == "variable_assignment" and name and value:
            script.variables[parsed.text(name).value].append(parsed.text(value))
        kept |= node.type in _KEEPS_OUTPUT and not text.value.endswith(">&2", 0, node.end_byte)
        stack += ((child, kept) for child in reversed(node.named_children))
    # Unit files comment with ; too, and a stray quote above can hide a # from the grammar.
    blanked = re.sub(r"(?m)^[ \t]*+[#;].*+", lambda found: " " * len(found[0]), "".join(code))
    script.code = replace(text, value=blanked)
    return script


def label_items(text: Text) -> Iterator[tuple[int, str]]:
    """Each item of a comma-separated list with its offset, less the quoting around it."""
    for found in _ITEM.finditer(text.value):
        if item := _QUOTING.sub("", found[0]).strip():
            yield found.start(), item
