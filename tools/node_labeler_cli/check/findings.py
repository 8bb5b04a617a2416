"""Turn a file's results into findings, each with a fix in that file's own syntax."""

import json
import shlex
from collections.abc import Set
from dataclasses import dataclass
from itertools import count

from node_labeler.markers import FACT_PREFIX, FACTS
from node_labeler.model import Entry
from node_labeler.syntax import ROLE_PREFIX, value_problem
from node_labeler.tags.protection import is_reserved, protection_problem
from node_labeler.tags.resource import FACTS_TAG, PREFIX
from node_labeler_cli.check.judge import Refused
from node_labeler_cli.check.places import Platform
from node_labeler_cli.check.rule import is_dynamic
from node_labeler_cli.check.scan import scan

_NATIVE = {
    Platform.CLUSTER_API: "Cluster API sets this label itself: move it to the Machine's labels.",
    Platform.KARPENTER: "From v1.9.0, Karpenter sets this label itself: move it to the NodePool's labels.",
}
_HOMES = {
    Platform.EKSCTL: "add this to the node group's tags",
    Platform.KARPENTER: "add this to the EC2NodeClass's spec.tags",
    Platform.CLUSTER_API: "add this to the machine pool's or machine template's additionalTags",
    Platform.CLOUDFORMATION: "add this to the Auto Scaling group's Tags",
    Platform.TERRAFORM: "add this to the group's tags, or the launch template's instance tags",
    None: "tag the Auto Scaling group",
}


@dataclass(frozen=True)
class Finding:
    line: int
    label: str
    why: str
    """What would happen."""
    advice: str
    snippet: str = ""
    source: str = ""

    @property
    def fix(self) -> str:
        return f"{self.advice} {self.snippet}".rstrip()


@dataclass(frozen=True)
class Checked:
    findings: list[Finding]
    unchecked: list[str]
    has_gate: bool


def check_content(content: bytes, allowed: Set[str] = frozenset()) -> Checked:
    judge, text = scan(content, allowed)
    lines, taken = text.split("\n"), set(judge.tags_seen)
    tags: dict[tuple[str, str], tuple[str, str] | None] = {}
    findings = []
    for each in sorted(judge.refused.values(), key=lambda each: each.line):
        if (each.key, each.value) not in tags:
            tags[each.key, each.value] = _tag_for(each, taken)
        advice, snippet = _fix(
            each, tags[each.key, each.value], allowed, in_json=text.lstrip().startswith("{\n")
        )
        findings.append(
            Finding(each.line, each.key, each.effect.value, advice, snippet, lines[each.line - 1])
        )
    why = "The labeler would leave the Node as it is, and hold the instance."
    findings += [
        Finding(line, key, why, message, source=lines[line - 1])
        for (line, key), message in judge.wrong_tags.items()
    ]
    return Checked(sorted(findings, key=lambda each: each.line), list(judge.unchecked), judge.has_gate)


def _tag_for(label: Refused, taken: set[str]) -> tuple[str, str] | None:
    if label.key.removeprefix(FACT_PREFIX) in FACTS:
        return FACTS_TAG, label.key.removeprefix(FACT_PREFIX)
    if is_reserved(label.key):
        return None
    kind, item = "labels", f"{label.key}={label.value}"
    if label.key.startswith(ROLE_PREFIX):
        kind, item = "roles", item.removeprefix(ROLE_PREFIX).removesuffix("=")
    # Each gets a key of its own, so that every fix in the file can be pasted beside the others.
    key = next(key for n in count(1) if (key := PREFIX + kind + (f":{n}" if n > 1 else "")) not in taken)
    taken.add(key)
    return key, item


def _fix(label: Refused, tag: tuple[str, str] | None, allowed: Set[str], *, in_json: bool) -> tuple[str, str]:
    if tag is None:
        return "Remove it: this key is the labeler's own.", ""
    home = _HOMES[label.platform]
    if label.platform in _NATIVE and label.key.startswith((ROLE_PREFIX, FACT_PREFIX)):
        advice = f"{_NATIVE[label.platform]} Or remove it here and {home}"
    else:
        advice = f"Remove it here and {home}"
    if tag[0] != FACTS_TAG and protection_problem(Entry(label.key, label.value), allowed):
        advice += f" (it is protected, so also list {label.key} in the stack's AllowProtected)"
    if not is_dynamic(label.value) and (problem := value_problem(label.value)):
        advice += f" ({problem})"
    return f"{advice}:", _snippet(label.platform, *tag, in_json=in_json)


def _snippet(platform: Platform | None, key: str, value: str, *, in_json: bool) -> str:
    quoted = json.dumps(value)
    if platform is None:
        tag = f",ResourceType=auto-scaling-group,PropagateAtLaunch=false,Key={key},Value={value}"
        return f'aws autoscaling create-or-update-tags --tags ResourceId="$GROUP"{shlex.quote(tag)}'
    if platform is Platform.TERRAFORM:
        return f'"{key}" = {quoted}'
    if platform is Platform.CLOUDFORMATION:
        pair = json.dumps({"Key": key, "Value": value, "PropagateAtLaunch": False})
        return pair if in_json else f'- {{Key: "{key}", Value: {quoted}, PropagateAtLaunch: false}}'
    return f'"{key}": {quoted}' if in_json else f"{key}: {quoted}"
