"""Print results on stdout and all else on stderr. Names from outside stay text, and are never broken."""

import json
import re
import sys
import textwrap
from itertools import islice

from rich.console import Console
from rich.text import Text

from node_labeler.reasons import printable

PROSE_WIDTH = 110
LONGEST_WORD = 1024
"""No real name is longer than this."""

_PIECES_AT_ONCE = 10_000
_OURS = "apply|check|doctor|enroll|install|manifests|package|plan|unenroll|uninstall"
_PROGRAM = rf"\b(node-labeler ({_OURS})|aws|kubectl|sam|terraform)"
_COMMAND = re.compile(rf"""{_PROGRAM} ('[^']*'|"[^"]*"|.)*?(?=[.,;] |$)""")
"""A command inside a message runs to the end of its clause."""
_GLUE = "\0"
"""This stands in for a space at which no line may break. Printable text never has it."""


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which means that something needs attention."""
        raise BrokenPipeError


def console(*, stderr: bool = False) -> Console:
    return _Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def line(*parts: str | tuple[str, str]) -> Text:
    """Each part is text, or text and its style."""
    text = Text()
    for part in parts:
        if isinstance(part, str):
            text.append(printable(part))
        else:
            words, style = part
            text.append(printable(words), style)
    return text


def prose(out: Console, text: str, style: str = "", indent: int = 0) -> None:
    width = min(out.width, PROSE_WIDTH) - indent
    text = " ".join(printable(word, LONGEST_WORD) for word in text.split(" "))
    text = _COMMAND.sub(lambda command: command[0].replace(" ", _GLUE), text)
    for row in textwrap.wrap(text, max(width, 20), break_on_hyphens=False, break_long_words=False):
        out.print(Text(" " * indent + row.replace(_GLUE, " "), style))


def note(text: str, style: str = "dim") -> None:
    out = console(stderr=True)
    if out.is_terminal:
        prose(out, text, style)
    else:  # One line, for logs and grep.
        print(printable(text), file=sys.stderr)


def warn(text: str) -> None:
    note(f"Warning: {text}", "yellow")


def can_ask() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty()


def ask(question: str) -> bool | None:
    """Return whether the answer is yes, or None if the input ends without one."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        return None
    return answer.strip().lower() in {"y", "yes"}


def print_json(value: object) -> None:
    """Print it in parts, since the whole text of a large cluster's plan would be the peak of our memory."""
    pieces = json.JSONEncoder(indent=2).iterencode(value)
    while part := "".join(islice(pieces, _PIECES_AT_ONCE)):
        print(part, end="")
    print()


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
