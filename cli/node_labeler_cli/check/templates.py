"""Hide Helm, Jinja and Terraform syntax from a parser, keeping every other character where it is."""

import re
from dataclasses import dataclass, field

from node_labeler_cli.check.limits import FileBudget

_INLINE_IF = r"(?:\{[{%]|%\{)[-~ ]*+if\b[^,/\n]{0,300}?[{%][-~ ]*+end(?:if)?[-~ ]*+%?\}\}?"
"""An `if` within a key or a value, as opposed to one that adds whole items."""
_ONE = r"\{\{[^{}]{0,2000}+\}\}|\{%[^%]{0,2000}+%\}|[$%]\{(?:[^{}]{1,2000}+|\{[^{}]{0,200}+\}){0,20}+\}"
EXPRESSION = rf"(?<=[\w/=.-]){_INLINE_IF}|{_ONE}"
_ANY = re.compile(rf"\{{\{{-?\s*/\*(?s:.{{0,2000}}?)\*/\s*-?\}}\}}|\{{#[^#]{{0,2000}}+#\}}|{EXPRESSION}")
_FLOW = r"\{[%#]|%\{|\{\{-?\s*(?:/\*|(?:if|else|end|range|with|define|block)\b|\$\w+\s*:?=)"
CONTROL = re.compile(rf"(?!{_INLINE_IF}\Z)(?:{_FLOW})")
_OPEN_KEY = re.compile(r"( *(?:- +)*)[\w+-]+:\s*+(?:[|>][+-]?\s*+)?(?:#.*)?")
_FIRST_CODE, _CODES, _PADDING = 0xF0000, 0xFFFE, "\ue000"
_HOLE = re.compile(f"[{chr(_FIRST_CODE)}-{chr(_FIRST_CODE + _CODES - 1)}]{_PADDING}*")


@dataclass
class Masked:
    value: str = ""
    includes: dict[int, tuple[int, int]] = field(default_factory=dict)
    """By the offset of a YAML key, an expression that writes whole lines under it."""
    originals: list[str] = field(default_factory=list)
    own_lines: list[tuple[int, int]] = field(default_factory=list)
    """Where each expression stands that has a line to itself."""

    def restore(self, text: str) -> str:
        def original(hole: re.Match[str]) -> str:
            index = ord(hole[0][0]) - _FIRST_CODE
            return self.originals[index] if index < len(self.originals) else hole[0]

        return text if text.isascii() else _HOLE.sub(original, text)


def mask(source: str, budget: FileBudget) -> Masked:
    """Control flow becomes spaces, so both branches of an `if` are read. A value becomes a plain word."""
    budget.spend_values(source.count("{"))
    masked = Masked()

    def hide(found: re.Match[str]) -> str:
        if CONTROL.match(found[0]) or len(masked.originals) == _CODES:
            return re.sub(".", " ", found[0])
        masked.originals.append(found[0])
        return chr(_FIRST_CODE + len(masked.originals) - 1) + _PADDING * (len(found[0]) - 1)

    hidden = _ANY.sub(hide, source)
    masked.value = _drop_included_lines(hidden, masked) if masked.originals else hidden
    return masked


def _drop_included_lines(hidden: str, masked: Masked) -> str:
    lines = hidden.split("\n")
    open_keys: list[tuple[int, int]] = []
    offset = 0
    for index, line in enumerate(lines):
        content, indent = line.strip(), len(line) - len(line.lstrip())
        if content and not _HOLE.sub("", content).strip():
            lines[index] = " " * len(line)
            masked.own_lines.append((offset + indent, offset + indent + len(content)))
            if open_keys:
                masked.includes[open_keys[-1][1]] = masked.own_lines[-1]
        elif content and not content.startswith("#"):
            open_keys = [key for key in open_keys if key[0] < indent + content.startswith("- ")]
            if key := _OPEN_KEY.fullmatch(line):
                open_keys.append((key.end(1), offset + key.end(1)))
        offset += len(line) + 1
    return "\n".join(lines)
