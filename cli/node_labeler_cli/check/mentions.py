"""The general rule: a role or restricted key in any text is reported, unless its place is harmless.

So is any other refused key, if its place is a pool's labels.

It knows no format. A key's place is the names that enclose it, by brackets and by indentation.

These places are harmless:

- a selector, toleration, affinity, taint or annotation, or a comparison in code;
- an AWS tag, a comment, a description, a message or a sentence;
- a `kubectl` or `grep` command, a shell variable that only those use, and the text that `sed` looks for;
- an object's own `metadata.labels`, which covers Karpenter's NodePools and Cluster API's Machines;
- a workload, such as a DaemonSet, unless it runs a kubelet or an agent;
- kOps' `nodeLabels`, and the resources of Terraform's Kubernetes provider.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain

from node_labeler_cli.check.limits import FileBudget
from node_labeler_cli.check.places import WORKLOADS
from node_labeler_cli.check.rule import kubelet_refuses
from node_labeler_cli.check.templates import EXPRESSION

_SLASH = r"(?:\\*+/|~1|\\u002[fF]|%2[fF])"
_KEY = re.compile(
    rf"node-r(?:ole|estriction)\\*+\.kubernetes\\*+\.io{_SLASH}"
    r"""(?:[\w.-]++|(?=[$%{<#(`@]|\\?["']\s*+[+~$]|\\?["'],\s*+[a-z]))"""  # A prefix alone is no key.
    rf"|kubernetes(?:(?<![\w.-].{{10}})|(?<=%3D.{{10}})|(?<=%2C.{{10}}))\\*+\.io{_SLASH}role(?![\w/.-])"
)
_REST_OF_KEY = re.compile(rf"(?:{EXPRESSION}|\$\w|[\w.-]){{0,200}}+")
_POOL = re.compile(r"(?i:node[-_]?(?:group|label)|pool|worker|kubelet)")
_POOL_OR_KEY = re.compile(
    rf"(?<![\w./-])(?P<key>(?:[a-z0-9-]++\.){{0,8}}?(?:kubernetes|k8s)\.io{_SLASH}[\w./-]++)"
    rf"|(?P<pool>{_POOL.pattern})|\n---"
)
_REACH = 20_000
"""Nothing that is further back than this says anything about a key."""
_KUBECTL = (
    r"""\b(?:kubectl|KUBECTL|oc|e?grep|logger)(?:[)}]|["'],?)?\s(?:(?!kubelet[EA]|--from-)[^;&|\0])*+\0"""
)
_ASSIGNMENT = re.compile(r"""[ \t]*+(?:local |readonly )?(\w++)=["']?[^\s;&|\0]*+\0[^\s;&|]*+\s*+""")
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
    | (?:\s--tags\b|node-labeler:)(?:(?!\s--)[^;&|\0])*+\0 | node-template/(?:label|taint)s?/[\w.-]*+\0
    | ^\s*+["']?(?i:\w*description|error_message)["']?\s*+[:=]\s*+(?:"[^"\0]*+|[^"{\[\0]*+)\0
    | (?i:tolerations|nodeselector|affinity)[\w\[\]."']*+=?["']?\0
    | \0(?:=[\w.-]*+)?["'][+\w]*+\ (?:not\ )?in\s
    | [=!][=~]\s*+["'][^"'\s\0]*+\0  # A comparison.
    | \bsed\ [^'"]{0,40}+['"]s([^\w\s])(?:(?!\1)[^\0])*+\0  # What sed looks for.
    | \0(?:=[^\s,:"']*+)?[:=](?i:no_?schedule|prefer_?no_?schedule|no_?execute)  # A taint.
    | ^\s*+(?:echo|printf|Write-\w++)\ ["']?(?:[^!-~]|=++>)*+(?:[A-Z]\w*+:?|[a-z]++)\ [^>|;&]*+(?:>&2)?$
    | \b(?i:the|an|is|are|not|that|this|its|such|must|cannot)\ (?:(?!else|or\ )[a-z]++,?\ ){0,4}+[`"']?\0
    | \0[\w=*]*+[`"']?\ (?:[a-z]++\ ){0,2}?(?:is|are|the|to|labels?|must|cannot)[ .,]  # Sentences.
    |"""
    + _KUBECTL
)
_BLOCK_COMMENT = re.compile(r"(?ms)(?:^[ \t]*+|\{\{-? ?)(?:/\*[\s*]|<#|\{#|<!--)(?:(?!\*/|#>|#\}|-->).)*+\Z")
_KIND = re.compile(r"(?m)^kind: *+(\w++).*+(?:\n(?:[ \t#{-].*+|\w++:.*+)?)*+\Z")
_RUNS_NODE = re.compile(r"(?<!lib/)kubelet|hyperkube|kubeadm|k[03]s|rke2")
_POINTER = re.compile(r"""path"?: *+\S{0,200}/([a-zA-Z]++)\S{0,20}+\s++"?value|\[["'](\w++)["']\]""")
"""A JSON patch's path and a subscript both name the place of what follows them."""
_NAMELESS = re.compile(r"""[\s"'](?:#|//)[^"{}\[\]]*+$|^\s*+(?:if|elif|for|def|func)\s.*""")
_CLOSED = re.compile(r"\([^(){}\[\]]*+\)|\{[^(){}\[\]]*+\}|\[[^(){}\[\]]*+\]")
_NAME = re.compile(r"node-labeler:[\w:-]*+|[A-Za-z][\w+-]*+")


def unexcused_keys(text: str, budget: FileBudget) -> Iterator[tuple[int, str]]:
    """Yield the offset and spelling of each key whose place is not known to be harmless."""
    for found in chain(_KEY.finditer(text), _other_keys_near_pools(text)):
        budget.spend_values(50)
        place = _Place(text, *found.span())
        if found.re is not _KEY and not place.is_pool_labels():
            continue
        if not place.is_harmless() and not _only_for_kubectl(place.line, text, budget):
            template = _REST_OF_KEY.findall(text[found.end() : found.end() + 200])[0]
            yield found.start(), (_spelling(found[0]) + template).rstrip(".")


def _spelling(key: str) -> str:
    return re.sub(_SLASH, "/", key).replace("\\", "")


def _other_keys_near_pools(text: str) -> Iterator[re.Match[str]]:
    """Most manifests are full of keys like app.kubernetes.io/name, so only these few are worth placing."""
    reach = 0
    for found in _POOL_OR_KEY.finditer(text) if "s.io" in text else ():
        if not found["key"]:
            reach = found.end() + _REACH if found["pool"] else 0
        elif found.start() < reach and kubelet_refuses(_spelling(found[0])) and not _KEY.search(found[0]):
            yield found


class _Place:
    def __init__(self, text: str, start: int, end: int) -> None:
        self._before = text[max(0, start - _REACH) : start].rpartition("\n---")[2]
        self._after = text[end : end + 2000].partition("\n---")[0]
        named = _POINTER.sub(lambda found: found[1] or f".{found[2]}", self._before.replace("\\\n", " "))
        *self._above, self._own = re.sub(r"\\(?<!\\\\)\\*+n", "\n", named).split("\n")
        own, rest = self._own, self._after[:500].partition("\n")[0]
        # A line that is cut cannot be told for a comment, and a command inside $(...) is another command.
        head = re.sub(r"\$\(\w++ [^()]*+\)", "", own) if len(own) <= 1000 else f"\\{own[-200:]}"
        self.line = f"{head}\0{rest}"

    @cached_property
    def _names(self) -> list[str]:
        """The nearest name that says anything decides, so a pool called "taints" excuses no label."""
        names = list(_enclosing_names(self._above, self._own))
        telling = (
            n for n, name in enumerate(names) if _HARMLESS_NAME.fullmatch(name) or "label" in name.lower()
        )
        return names[next(telling, 0) :] or [""]

    def is_pool_labels(self) -> bool:
        # In a list with commas, the list's name may be the last word before its first item.
        names = self._names if "label" in self._names[0].lower() else self._own[-200:].split()[-1:] or [""]
        return bool(re.match("(?i)(?!.*pod).*label", names[0]) and _POOL.search(" ".join(names)))

    def is_harmless(self) -> bool:
        if _HARMLESS_LINE.search(self.line) or _BLOCK_COMMENT.search(self._before[-2000:]):
            return True
        kind, nearest, place = "".join(_KIND.findall(self._before)), self._names[0], " ".join(self._names)
        by_tool = (kind, place) in {("InstanceGroup", "nodeLabels spec"), ("Provisioner", "labels spec")}
        by_pod = kind in WORKLOADS and not _RUNS_NODE.search(self._before + self._after)
        return by_tool or by_pod or bool(_HARMLESS_NAME.fullmatch(nearest) or _HARMLESS_PLACE.match(place))


def _only_for_kubectl(line: str, text: str, budget: FileBudget) -> bool:
    """Say whether the line sets a shell variable that is used, and by nothing but kubectl or its like."""
    if not (assigned := _ASSIGNMENT.fullmatch(line)):
        return False
    budget.spend_values(len(text) // 1000)
    uses = [found.start() for found in re.finditer(rf"{assigned[1]}\b(?!=)", text)]
    budget.spend_values(10 * len(uses))
    commands = (text[max(0, use - 1000) : use].replace("\\\n", " ").rpartition("\n")[2] for use in uses)
    return bool(uses) and all(re.search(_KUBECTL, f"{command}\0") for command in commands)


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
