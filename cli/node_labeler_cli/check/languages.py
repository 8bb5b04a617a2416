"""Tell a text's language from its content. File names say little, and user data has none."""

import re
from typing import Literal

_SCRIPT_START = re.compile(r"\s*+(#!|<powershell>)")
_PROGRAM = re.compile(
    r"(?m)^(import (?!\{$)[\w{(*\"]|from [\w.]++ import |package \w++;?$|(def|func) \w++\("
    r"|.use strict.;|(export )?const \w++ ?[=:]|using [\w.]++;)"
)
_UNIT = re.compile(r"(?m)^\[(Unit|Service)\]")
JSON_COMMENT = r"//.*+|/\*(?s:.*?)(?:\*/|\Z)"
_GAP = rf"(?:\s++|```.*+|{JSON_COMMENT})*+"
JSON_START = re.compile(rf'{_GAP}(?:\[{_GAP})?\{{{_GAP}"')
_JSON_INSIDE = re.compile(r'(?m)^\{\s*+"[^"\n]*+":')
_YAML_START = re.compile(
    r"""(?:\s++|#.*+|```.*+|---|\{[{%].*+)*+(?:["']?[\w.+/-]++["']?:(?:\s|$)|- |[{\[]\s*+["{])"""
)
_YAML_INSIDE = re.compile(r"(?m)^[ \t-]*+(apiVersion|node-labels?\+?|[lL]abels):")
_HERE_DOCUMENT = re.compile(r"""<<-?[ \t]*+["']?\w""")
_HCL_BLOCK = re.compile(
    r'(?m)^[ \t]*+((resource|module|variable|data)[ \t]++["\w][^\n:={]*+|locals[ \t]*+)\{'
)
_HCL_VALUES = re.compile(r'(?m)^\w++[ \t]++=[ \t]*+["\[{<]')
_TOML = re.compile(r'(?m)^[ \t]*+(\[++[ \t]*+"?settings"?[.\]]|settings\.kubernetes\.)')


def is_program(text: str) -> bool:
    return bool(_PROGRAM.search(text[:20_000].partition("<<")[0]))


def language_of(text: str) -> Literal["yaml", "toml", "hcl", "shell"]:
    """Let the start decide where it can, since any language may hold another. JSON counts as YAML."""
    # A program's source is searched for flags as a script is, since no parser here would fit it.
    if _SCRIPT_START.match(text) or is_program(text):
        return "shell"
    if (_YAML_START.match(text) or JSON_START.match(text)) and not _TOML.match(text.lstrip()):
        return "yaml"
    if _HCL_BLOCK.search(text):
        return "hcl"
    if _HERE_DOCUMENT.search(text):
        return "hcl" if _HCL_VALUES.search(text) else "shell"
    if _YAML_INSIDE.search(text):
        return "yaml"
    if _TOML.search(text):
        return "toml"
    if _HCL_VALUES.search(text) and not _UNIT.search(text):
        return "hcl"
    return "yaml" if _JSON_INSIDE.search(text) else "shell"
