"""The record of a release, as text: sections that hold plain names, and calls with their parameters."""

import re
import textwrap

Names = dict[str, str]
"""Each name's shape: a parameter list in brackets if it is called, REQUIRED, a default, or else nothing."""
Interface = dict[str, Names]
"""The names of each module, class, command, Terraform module and part of the template."""

REQUIRED = "!"
DEFAULT = " = "
_HEADER = """\
# What the releases offered. `make lint` fails if any of it is lost, and `make record` writes it.
# A name that ends in ! must be given. A flag that ends in = takes a value.
"""


def dumps(interface: Interface) -> str:
    lines = [_HEADER]
    for section, names in sorted(interface.items()):
        long = sorted(name for name, shape in names.items() if shape not in {"", REQUIRED})
        plain = " ".join(name + names[name] for name in sorted(names.keys() - long))
        wrapped = textwrap.wrap(plain, 110, break_on_hyphens=False, break_long_words=False)
        lines += [f"[{section}]", *wrapped, *(name + names[name] for name in long), ""]
    return "\n".join(lines)


def loads(text: str) -> Interface:
    interface: Interface = {}
    names: Names | None = None
    for line in map(str.strip, text.splitlines()):
        if not line or line.startswith("#"):
            continue
        if line.startswith("["):
            names = interface.setdefault(line.strip("[]"), {})
        elif names is None:
            raise ValueError(f"{line!r} comes before the first [section]")
        elif shaped := re.fullmatch(rf"(\w+)((?:\(|{DEFAULT}).*)", line):
            names[shaped[1]] = shaped[2]
        else:
            names |= {
                w.removesuffix(REQUIRED): REQUIRED if w.endswith(REQUIRED) else "" for w in line.split()
            }
    if not interface:
        raise ValueError("it has no [section]")
    return interface


def is_call(shape: str) -> bool:
    return shape.startswith("(")
