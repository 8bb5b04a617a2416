"""The tag to use in place of a refused label, in the syntax of the file that has it."""

import json
import re
import shlex
from collections.abc import Set
from itertools import count

from node_labeler.markers import FACT_PREFIX, FACTS
from node_labeler.model import Entry
from node_labeler.syntax import ROLE_PREFIX, value_problem
from node_labeler.tags.protection import is_reserved, protection_problem
from node_labeler.tags.resource import FACTS_TAG, numbered_tag
from node_labeler_cli.check.judge import Refused
from node_labeler_cli.check.places import Effect, Platform
from node_labeler_cli.check.rule import is_dynamic

_NATIVE = {
    Platform.CLUSTER_API: "Cluster API sets this label itself: move it to the Machine's labels.",
    Platform.KARPENTER: "From v1.9.0, Karpenter sets this label itself: move it to the NodePool's labels.",
}
_TAG_MAPS = {
    Platform.EKSCTL: "the node group's tags",
    Platform.KARPENTER: "the EC2NodeClass's spec.tags",
    Platform.CLUSTER_API: "the machine pool's or machine template's additionalTags",
}


class Fixer:
    """One file's. Each label gets a tag key of its own, so that all the fixes can be pasted side by side."""

    def __init__(self, text: str, taken: Set[str], allowed: Set[str]) -> None:
        self._in_json = bool(re.match(r'\s*+\{\s*+"', text))
        self._has_group = bool(re.search(r'AWS::AutoScaling::AutoScalingGroup|"aws_autoscaling_group"', text))
        self._taken = set(taken)
        self._allowed = allowed
        self._keys: dict[str, str] = {}

    def fix(self, label: Refused) -> tuple[str, str]:
        """The advice, and what to paste."""
        fact = label.key.removeprefix(FACT_PREFIX)
        if fact in FACTS:
            tag, caveats = (FACTS_TAG, fact), ["the value will be the one that EC2 records"]
        elif is_reserved(label.key):
            return "Remove it: this key is the labeler's own.", ""
        else:
            tag, caveats = self._tag(label), self._caveats(label)
        if label.effect is Effect.MANAGED and label.platform in {Platform.TERRAFORM, Platform.CLOUDFORMATION}:
            home, snippet = "add this to the node group's own tags", self._map_entry(label.platform, *tag)
            caveats.append("they need ReadClusterTags=true on the stack")
        else:
            home, snippet = self._snippet(label.platform, *tag)
        start = "Remove"
        if label.platform in _NATIVE and label.key.startswith((ROLE_PREFIX, FACT_PREFIX)):
            start = f"{_NATIVE[label.platform]} Or remove"
        return f"{start} it here and {home}{''.join(f' ({each})' for each in caveats)}:", snippet

    def _tag(self, label: Refused) -> tuple[str, str]:
        kind, item = "labels", f"{label.key}={label.value}"
        if label.key.startswith(ROLE_PREFIX):
            kind, item = "roles", item.removeprefix(ROLE_PREFIX).removesuffix("=")
        if item not in self._keys:
            keys = (numbered_tag(kind, n) for n in count(1))
            self._keys[item] = next(key for key in keys if key not in self._taken)
            self._taken.add(self._keys[item])
        return self._keys[item], item

    def _caveats(self, label: Refused) -> list[str]:
        caveats = []
        if protection_problem(Entry(label.key, label.value), self._allowed):
            caveats.append(f"it is protected, so also list {label.key} in the stack's AllowProtected")
        if is_dynamic(label.key + label.value):
            caveats.append("a tag is fixed text, so see that the variable in it gets filled in")
        elif problem := value_problem(label.value):
            caveats.append(problem)
        return caveats

    def _map_entry(self, platform: Platform | None, key: str, value: str) -> str:
        if platform is Platform.CLOUDFORMATION:
            return f'"{key}": {json.dumps({"Fn::Sub": value} if "${" in value else value)}'
        return f'"{key}"{":" if self._in_json else " ="} {json.dumps(value)}'

    def _snippet(self, platform: Platform | None, key: str, value: str) -> tuple[str, str]:
        """Where the tag goes, and how it is written there."""
        quoted = json.dumps(value)
        if platform is None:
            tag = shlex.quote(
                f",ResourceType=auto-scaling-group,PropagateAtLaunch=false,Key={key},Value={value}"
            )
            return (
                "tag the Auto Scaling group",
                f'aws autoscaling create-or-update-tags --tags ResourceId="$GROUP"{tag}',
            )
        if platform in _TAG_MAPS:
            return f"add this to {_TAG_MAPS[platform]}", f'"{key}": {quoted}'
        if platform is Platform.CLOUDFORMATION:
            fields = {"Key": key, "Value": {"Fn::Sub": value} if "${" in value else value}
            if self._has_group:
                home, entry = (
                    "the Auto Scaling group's Tags",
                    json.dumps(fields | {"PropagateAtLaunch": False}),
                )
            else:
                home, entry = (
                    "the instance Tags in the launch template's TagSpecifications",
                    json.dumps(fields),
                )
            return f"add this to {home}", entry if self._in_json else f"- {entry}"
        if self._has_group and not self._in_json:
            block = f'tag {{\n  key = "{key}"\n  value = {quoted}\n  propagate_at_launch = false\n}}'
            return "add this to the aws_autoscaling_group", block
        home = "the launch template's instance tags (launch_template_tags, in the EKS module)"
        return f"add this to {home}", self._map_entry(platform, key, value)
