"""Tell what a script or a systemd unit does from what it only says."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

import tree_sitter_bash

from node_labeler_cli.check.grammar import ParsedText
from node_labeler_cli.check.limits import FileBudget
from node_labeler_cli.check.tree import PlacedText, Tree

_PRINTS = frozenset({"echo", "printf", "Write-Host", "Write-Output"})
_NEVER_CONFIGURES = frozenset({"grep", "egrep", "logger"})
_KEEPS_OUTPUT = frozenset({"pipeline", "redirected_statement", "command_substitution", "ERROR"})
_ALSO_INERT = re.compile(
    r"(?m)^[ \t]*+[#;].*+"  # Unit files comment with ; too, and a stray quote can hide a # from the grammar.
    r"""|\bsed [^'"\n]{0,40}+['"]s([^\w\s])(?:\\.|(?!\1).)*+"""  # What sed looks for, as opposed to writes.
    r"""|["']--[^"'\n]*+["'] (?:not )?in\s|[=!]= *+["']--[^"'\n]*+["']"""  # A program compares a flag.
    r"|^[ \t]*+\w*[dD]escription: .*+"  # YAML that does not parse is searched as a script is.
)
_POWERSHELL_ONLY = re.compile(r"(?ms)^[ \t]*+<#.*?(#>|\Z)|</?powershell>")


@dataclass
class Script:
    code: PlacedText
    """This is the script with its comments, messages and here-documents blanked out."""
    documents: list[PlacedText] = field(default_factory=list)
    variables: defaultdict[str, list[Tree]] = field(default_factory=lambda: defaultdict(list))


def read_shell(text: PlacedText, budget: FileBudget) -> Script:
    source = _POWERSHELL_ONLY.sub(lambda found: _blank(found[0]), text.value)
    parsed = ParsedText(text, tree_sitter_bash.language(), budget, source)
    script, code = Script(text), list(source)
    # With each node, whether its output is kept. An `echo` to a file may well be writing the kubelet's flags.
    stack = [(parsed.root, False)]
    while stack:
        node, kept = stack.pop()
        name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
        command = parsed.text(name).value if name and node.type == "command" else ""
        only_says = command in _NEVER_CONFIGURES or (command in _PRINTS and not kept)
        if only_says or node.type in {"comment", "heredoc_body", "test_command"}:
            part = parsed.text(node)
            if node.type == "heredoc_body":
                script.documents.append(replace(part, value=re.sub(r"(?m)^\t+", "", part.value)))
            code[part.start : part.end] = _blank(part.value)
            continue
        if node.type == "variable_assignment" and name and value:
            script.variables[parsed.text(name).value].append(parsed.text(value))
        kept |= node.type in _KEEPS_OUTPUT and not source.endswith(">&2", 0, node.end_byte)
        stack += ((child, kept) for child in reversed(node.named_children))
    script.code = replace(text, value=_ALSO_INERT.sub(lambda found: _blank(found[0]), "".join(code)))
    return script


def _blank(text: str) -> str:
    return re.sub(".", " ", text)
