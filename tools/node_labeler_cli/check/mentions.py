"""The general rule: a role or restricted key in any text is reported, unless its place is harmless.

It knows no format. A key's place is the names that enclose it, by brackets and by indentation.
"""

import re
from collections.abc import Iterator

from node_labeler_cli.check.limits import Budget
from node_labeler_cli.check.places import WORKLOADS

_SLASH = r"(?:\\*+/|~1|\\u002[fF]|%2[fF])"
_KEY = re.compile(
    rf"node-r(?:ole|estriction)\\*+\.kubernetes\\*+\.io{_SLASH}"
    r"""(?:[\w.-]++|(?=[$%{<#(`@]|\\?["']\s*+[+~$]|\\?["'],\s*+[a-z]))"""  # A prefix alone is no key.
    rf"|kubernetes(?:(?<![\w.-].{{10}})|(?<=%3D.{{10}})|(?<=%2C.{{10}}))\\*+\.io{_SLASH}role(?![\w/.-])"
)
_HARMLESS_NAME = re.compile(
    r"(?i)(?!.*label.*taint).*(selector(_?terms?)?|toleration|affinity|(?<!no.)taint|annotation)s?\+?"
    r"|(.*[_.-])?tags?|.*(?-i:Tags?)|tag_?specifications|cloud_?labels|match(ing)?_?(label|expression)s?"
    r"|requirements|topology_?key|description|node-labeler:.*"
)
_HARMLESS_PLACE = re.compile(
    r"(?i)labels? (metadata|objectmeta|\w*selector)\b|\S+ annotations\b"
    r"|.*\bkubernetes_(?!manifest|secret|config_map)\w+ resource\b"
)
_HARMLESS_LINE = re.compile(
    r"""(?x) ^\s*+(?:;|\*\s|REM\s) | /\*\s[^*\0]*+\0  # A zero stands for the key. These are comments.
    | ^(?:[^"'\#/\\\0]|"[^"\0]*+"|'[^'\0]*+'|(?<=\S)[\#/]|/(?!/))*+(?:\#(?!\{)|//(?!\s*+[{\d]))
    | \b(?:kubectl|KUBECTL|oc|e?grep|logger)(?:[)}]|["'],?)?\s(?:(?!kubelet[EA]|--from-)[^;&|\0])*+\0
    | (?:\s--tags\b|node-labeler:)(?:(?!\s--)[^;&|\0])*+\0 | node-template/(?:label|taint)s?/[\w.-]*+\0
    | ^\s*+["']?(?i:\w*description|error_message)["']?\s*+[:=]\s*+(?:"[^"\0]*+|[^"{\[\0]*+)\0
    | (?i:tolerations|nodeselector|affinity)[\w\[\].]*+=?["']?\0 | \0["'][+\w]*+\ (?:not\ )?in\s
    | [=!][=~]\s*+["'][^"'\s\0]*+\0  # A comparison.
    | \bsed\ [^'"]{0,40}+['"]s([^\w\s])(?:(?!\1)[^\0])*+\0  # What sed looks for.
    | \0(?:=[^\s,:"']*+)?[:=](?i:no_?schedule|prefer_?no_?schedule|no_?execute)  # A taint.
    | ^\s*+(?:echo|printf|Write-\w++)\ ["']?(?:[^!-~]|=++>)*+(?:[A-Z]\w*+:?|[a-z]++)\ [^>|;&]*+(?:>&2)?$
    | \b(?i:the|an|is|are|not|that|this|its|such|must|cannot)\ (?:(?!else|or\ )[a-z]++,?\ ){0,4}+[`"']?\0
    | \0[\w=*]*+[`"']?\ (?:[a-z]++\ ){0,2}?(?:is|are|the|to|labels?|must|cannot)[ .,]  # Sentences."""
)
_BLOCK_COMMENT = re.compile(r"(?ms)(?:^[ \t]*+|\{\{-? ?)(?:/\*[\s*]|<#|\{#|<!--)(?:(?!\*/|#>|#\}|-->).)*+\Z")
_KIND = re.compile(r"(?m)^kind: *+(\w++).*+(?:\n(?:[ \t#{-].*+|\w++:.*+)?)*+\Z")
_RUNS_NODE = re.compile(r"(?<!lib/)kubelet|hyperkube|kubeadm|k[03]s|rke2")
_POINTER = re.compile(r"""path"?: *+\S{0,200}/([a-zA-Z]++)\S{0,20}+\s++"?value|\[["'](\w++)["']\]""")
"""A JSON patch's path and a subscript both name the place of what follows them."""
_NAMELESS = re.compile(r"""[\s"'](?:#|//)[^"{}\[\]]*+$|^\s*+(?:if|elif|for|def|func)\s.*""")
_CLOSED = re.compile(r"\([^(){}\[\]]*+\)|\{[^(){}\[\]]*+\}|\[[^(){}\[\]]*+\]")
_NAME = re.compile(r"node-labeler:[\w:-]*+|[A-Za-z][\w+-]*+")


def unexcused_keys(text: str, budget: Budget) -> Iterator[tuple[int, str]]:
    """Yield the offset and spelling of each key whose place is not known to be harmless."""
    for found in _KEY.finditer(text):
        budget.spend_values(50)
        # Nothing that is further back than this can excuse a key.
        before = text[max(0, found.start() - 20_000) : found.start()].rpartition("\n---")[2]
        if not _is_harmless(before, text[found.end() : found.end() + 2000].partition("\n---")[0]):
            yield found.start(), re.sub(_SLASH, "/", found[0]).replace("\\", "").rstrip(".")


def _is_harmless(before: str, after: str) -> bool:
    named = _POINTER.sub(lambda found: found[1] or f".{found[2]}", before.replace("\\\n", " "))
    *lines, own = re.sub(r"\\(?<!\\\\)\\*+n", "\n", named).split("\n")
    rest = after[:500].partition("\n")[0]
    # A line that is cut cannot be told for a comment, and a command inside $(...) is another command.
    start = re.sub(r"\$\(\w++ [^()]*+\)", "", own) if len(own) <= 1000 else f"\\{own[-200:]}"
    if _HARMLESS_LINE.search(f"{start}\0{rest}") or _BLOCK_COMMENT.search(before[-2000:]):
        return True
    kind, names = "".join(_KIND.findall(before)), list(_enclosing_names(lines, own))
    # The nearest name that says anything decides, so a pool called "taints" does not excuse its labels.
    telling = (n for n, name in enumerate(names) if _HARMLESS_NAME.fullmatch(name) or "label" in name.lower())
    nearest, *outer = names[next(telling, 0) :] or [""]
    place = " ".join([nearest, *outer])
    by_tool = (kind, place) in {("InstanceGroup", "nodeLabels spec"), ("Provisioner", "labels spec")}
    by_pod = kind in WORKLOADS and not _RUNS_NODE.search(before + after)
    return by_tool or by_pod or bool(_HARMLESS_NAME.fullmatch(nearest) or _HARMLESS_PLACE.match(place))


def _enclosing_names(lines: list[str], own: str) -> Iterator[str]:
    """Yield the names around a key, the nearest first."""
    yield from _open_names(own, last=1)
    indent = _indent(own)
    for line in reversed(lines):
        if line[:1] == "[" and (table := re.match(r"[^\]]*+\]", line)):  # A TOML table encloses the rest.
            yield from reversed(_NAME.findall(table[0]))
            return
        if _indent(line) < indent and line.strip() and not line.lstrip().startswith(("#", "//", "{{", "{%")):
            # In a list item, the key after the dash is a sibling of the keys below it.
            if len(line) - len(line.lstrip(" \t-")) < indent:
                yield from _open_names(_NAMELESS.sub("", line), last=3)
            indent = _indent(line)


def _open_names(line: str, *, last: int) -> Iterator[str]:
    """Yield the names that a line leaves open: its `last` words, and those before each unclosed bracket."""
    for _ in range(8):
        line = _CLOSED.sub(" ", line)
    for index, piece in enumerate(reversed(re.split(r"[({\[]", line))):
        yield from reversed(_NAME.findall(re.split("[,;#]", piece)[-1])[-3 if index else -last :])


def _indent(line: str) -> float:
    """YAML lets a list's dash stand level with its key, so a dash counts as half a step in."""
    return len(line) - len(text := line.lstrip()) + (text[:2] == "- ") / 2
