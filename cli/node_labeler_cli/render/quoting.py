"""Write outside text into YAML, HCL and comments so that it stays text."""

import re

import yaml

from node_labeler.reasons import printable


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # PyYAML leaves y and 1e3 bare, which Go's YAML reads as a boolean and a number.
        style = '"' if re.fullmatch(r"[yYnN]|\d.*", data) or not data.isprintable() else None
        if "\n" in data and data.replace("\n", "").isprintable():
            style = "|"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(*documents: object) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=1000)


def hcl(text: str) -> str:
    escaped = ""
    for char in text:
        if char in '"\\':
            escaped += f"\\{char}"
        elif char.isprintable():
            escaped += char
        else:
            escaped += f"\\U{ord(char):08x}"
    # A doubled $ escapes a template only when it stands alone, so the brace itself is spelled out.
    return '"' + re.sub(r"(?<=[$%])\{", r"\\u007b", escaped) + '"'


def commented(*lines: str) -> str:
    return "".join(f"# {printable(line)}".rstrip() + "\n" for line in lines)
