"""Find labels and our tags on command lines.

A flag is often inside another's quotes, so it is found by its shape, not by the script's syntax.
"""

import re
from collections.abc import Iterator
from itertools import islice

from node_labeler_cli.check.templates import CONTROL, EXPRESSION
from node_labeler_cli.check.tree import PlacedText

_SUBSTITUTION = rf"{EXPRESSION}|\$\((?:[^()]{{1,500}}+|\([^()]{{0,500}}+\)){{0,20}}+\)|`[^`]{{0,500}}+`"
_GAP = r"(?:[ \t]|\\\n)"
_JOINED = r"""["'] *+[+~] *+([\w.]++)(?: *+[+~] *+["'])?"""  # A program adds a variable to a string.
_FLAGS = (
    rf"""--(?:k3s-)?node[-_]labels?(?:=|["']?,?{_GAP}++(?!-))""",
    r"(?<![\w./-])node-labels=",  # Within k3s's --kubelet-arg.
    r"\bkubernetes\.node-labels\.",  # Bottlerocket's apiclient.
    rf"\beks{_GAP}++create-nodegroup\b(?:[^\n]|\\\n){{0,2000}}?--labels(?:=|{_GAP}++)",
)
_LIST = re.compile(
    rf"(?:{'|'.join(_FLAGS)})"
    rf"""(?P<value>(?:{_SUBSTITUTION}|{_JOINED}|,{_GAP}++(?=["']?[\w.-]++[/=])"""
    r"|\\\n|\\[^n]|[^\s;|&<>()#\\])++)"
)
_PRINTED_CONFIG = re.compile(r"""(?s)node-labels?\+?:(.{0,1000}?)(?=[a-z-]:(?:\s|\\n|["'])|\n\n|\Z)""")
_PRINTED_ITEM = re.compile(r"""(?:\A|-)[ \["'\\]++([\w.-]++/[\w.=,/-]++)""")
_ITEM = re.compile(rf"(?:{_SUBSTITUTION}|[^,])++")
_QUOTING = r"""\\\n\s*+|["'\\\u2018\u2019\u201c\u201d]|^\[|\][\]}]*+$|@(?:agent|server|all)\b.*"""
_DEFAULT = re.compile(r"\$\{(\w++):?[-=]([^{}]*+)\}")
_HANDED_ON = re.compile(r"""(?i)kubelet-?extra-?args[= ]++["']?(?P<value>\$\{?(?P<name>[\w.]++)\}?)""")
_TAG = re.compile(
    r"""(?i)(?<![\w:-])(?P<key>node-labeler:[\w:.-]*+)(?:["']?\s*+,\s*+["']?Value["']?\s*+[=:]\s*+|=)"""
    r"""(?:"(?P<double>[^"]*+)"|'(?P<single>[^']*+)'|(?P<bare>[^,"'}\n\\]*+))"""
)
TAINTS_FLAG = "--register-with-taints"
_ONE_COMMAND = r"""(?:(?!["']\s++(?::|if|else)\s)[^\n;&|]|(?<=\\)\n){0,2000}?"""
_TWO_TAINT_FLAGS = re.compile(rf"{TAINTS_FLAG}[= ]{_ONE_COMMAND}(?={TAINTS_FLAG}[= ])")


def label_lists(code: PlacedText) -> Iterator[PlacedText]:
    for found in _LIST.finditer(code.value):
        yield code.part(*found.span("value"))
    # A config file that the script writes with echo or printf, perhaps a line at a time.
    for config in _PRINTED_CONFIG.finditer(code.value):
        start = config.start(1)
        for item in _PRINTED_ITEM.finditer(config[1]):
            yield code.part(start + item.start(1), start + item.end(1))


def label_items(text: PlacedText) -> Iterator[tuple[int, str]]:
    """Yield each item of a comma-separated list with its offset, less the quoting around it."""
    # A template's `if` parts items, and a shell default is an item beside its variable. Lengths are kept.
    value = re.sub(EXPRESSION, lambda f: "," * len(f[0]) if CONTROL.match(f[0]) else f[0], text.value)
    value = _DEFAULT.sub(lambda f: f"${f[1]}".ljust(f.start(2) - f.start(), ",") + f"{f[2]},", value)
    for found in _ITEM.finditer(value):
        item = re.sub(_JOINED, r"${\1}", found[0])
        if item := re.sub(f"({EXPRESSION})|{_QUOTING}", r"\1", item).strip():
            yield found.start(), item


def second_taint_flags(code: PlacedText) -> Iterator[int]:
    """Yield the line of each such flag that follows another on one command line."""
    file = code
    while file.parent:
        file = file.parent
    for found in islice(_TWO_TAINT_FLAGS.finditer(code.value), 50):
        first, second = (code.line_of(TAINTS_FLAG, offset) for offset in found.span())
        # A template's `else` is hidden from the parsers, so it is looked for in the file itself.
        written = "".join(file.value.split("\n", second)[first - 1 : second]).split(TAINTS_FLAG)
        if not re.search(r"[{%][-~ ]*+el(?:se|if)\b", "".join(written[1:-1])):
            yield second


def handed_on(code: PlacedText) -> Iterator[tuple[str, PlacedText]]:
    """Yield each variable that is handed to the kubelet whole, as its flags."""
    return ((found["name"], code.part(*found.span("value"))) for found in _HANDED_ON.finditer(code.value))


def tags(code: PlacedText) -> Iterator[tuple[PlacedText, PlacedText]]:
    """Yield our tags, in any of the AWS CLI's spellings."""
    for found in _TAG.finditer(code.value):
        start, end = found.span(found.lastgroup or 0)
        value = code.value[start:end]
        # A quote that opened before the key lets the value hold spaces.
        if found.lastgroup == "bare" and not re.search(
            r"""["']\S*$""", code.value[max(0, start - 500) : start]
        ):
            value = re.split(r"[\s;&|<>]", value)[0]
        yield code.part(*found.span("key")), code.part(start, end, value)
