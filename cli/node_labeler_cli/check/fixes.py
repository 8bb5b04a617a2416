"""The tag to use in place of a refused label, in the syntax of the file that has it."""

import json
import re
import shlex
from collections.abc import Set
from itertools import count

from node_labeler.model import ROLE_PREFIX, Entry, value_problem
from node_labeler.own_keys import FACT_PREFIX, FACTS
from node_labeler.tags.keys import FACTS_TAG, numbered_tag
from node_labeler.tags.protection import is_reserved, protection_problem
from node_labeler_cli.check.judge import RefusedLabel
from node_labeler_cli.check.places import LabelEffect, Platform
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
_TERRAFORM_HOMES = {
    "managed_node_group": "the node group's launch_template_tags",
    "aws_launch_template": "the instance tags in the launch template's tag_specifications",
    '"aws_instance"': "the instance's tags",
}
_MODULE_GROUP = re.compile(r"(self[_-])?managed[_-]node[_-]group")
_KUBEADM_CONTROL_PLANE = re.compile(r"""kind["':\s]++(InitConfiguration|KubeadmControlPlane)""")
_TAG_GROUP = "aws autoscaling create-or-update-tags"
_CLOUDS = "azure|google_|gcloud|hcloud|hetzner|digitalocean|linode|scaleway|vsphere|proxmox|metal3|openstack"
_NOT_AWS = re.compile(rf"(?i)kind\.x-k8s|\bk3d\b|minikube|vagrant|multipass|libvirt|DockerMachine|{_CLOUDS}")


class Fixer:
    """Gives each label of one file its own tag key, so that all the fixes can be pasted side by side."""

    def __init__(self, text: str, taken: Set[str], allowed: Set[str]) -> None:
        self._in_json = bool(re.match(r'\s*+\{\s*+"', text))
        self._has_group = bool(re.search(r'AWS::AutoScaling::AutoScalingGroup|"aws_autoscaling_group"', text))
        self._on_aws = bool(re.search(r"(?i)aws|amazon|\beks|\bec2", text))
        self._off_aws = not self._on_aws and _NOT_AWS.search(text)
        self._by_kubeadm = bool(_KUBEADM_CONTROL_PLANE.search(text))
        self._self_managed = {
            number: bool(found[1])
            for number, line in enumerate(text.split("\n"), 1)
            if (found := _MODULE_GROUP.search(line))
        }
        """For each line that names a kind of the EKS module's node groups, whether that is self-managed."""
        self._text = text
        self._taken = set(taken)
        self._allowed = allowed
        self._keys: dict[str, str] = {}

    def fix(self, label: RefusedLabel) -> tuple[str, str]:
        """Return the advice, and what to paste."""
        fact = label.key.removeprefix(FACT_PREFIX)
        if fact in FACTS:
            tag, caveats = (FACTS_TAG, fact), ["the value will be the one that EC2 records"]
        elif is_reserved(label.key):
            return "Remove it: this key is the labeler's own.", ""
        elif self._by_kubeadm and label.key == f"{ROLE_PREFIX}control-plane":
            return "Remove it: kubeadm sets this role itself.", ""
        else:
            tag, caveats = self._tag(label), self._caveats(label)
        start = "Remove"
        if label.platform in _NATIVE and label.key.startswith((ROLE_PREFIX, FACT_PREFIX)):
            start = f"{_NATIVE[label.platform]} Or remove"
        if self._off_aws:
            advice = f"{start} it here. Tags work only on AWS, so label the Node yourself once it has joined:"
            return advice, f'kubectl label node "$NODE" {shlex.quote(f"{label.key}={label.value}")}'
        if label.effect is LabelEffect.MANAGED and label.platform in {
            Platform.TERRAFORM,
            Platform.CLOUDFORMATION,
        }:
            home, snippet = "add this to the node group's own tags", self._map_entry(label.platform, *tag)
        else:
            home, snippet = self._snippet(label, *tag)
        return f"{start} it here and {home}{''.join(f' ({each})' for each in caveats)}:", snippet

    def _tag(self, label: RefusedLabel) -> tuple[str, str]:
        kind, item = "labels", f"{label.key}={label.value}"
        if label.key.startswith(ROLE_PREFIX):
            role = label.key.removeprefix(ROLE_PREFIX) or "ROLE"
            kind, item = "roles", f"{role}={label.value}".removesuffix("=")
        if item not in self._keys:
            keys = (numbered_tag(kind, n) for n in count(1))
            self._keys[item] = next(key for key in keys if key not in self._taken)
            self._taken.add(self._keys[item])
        return self._keys[item], item

    def _caveats(self, label: RefusedLabel) -> list[str]:
        caveats = []
        if protection_problem(Entry(label.key, label.value), self._allowed):
            caveats.append(f"it is protected, so also list {label.key} in the stack's AllowProtected")
        if is_dynamic(label.key + label.value) or "{" in label.key + label.value:
            caveats.append("this value is a template and a tag is fixed text, so see that it gets filled in")
        elif problem := value_problem(label.value):
            caveats.append(problem)
        return caveats

    def _map_entry(self, platform: Platform | None, key: str, value: str) -> str:
        if platform is Platform.CLOUDFORMATION:
            return f'"{key}": {json.dumps({"Fn::Sub": value} if "${" in value else value)}'
        return f'"{key}"{":" if self._in_json else " ="} {json.dumps(value)}'

    def _terraform_tags(self, line: int) -> str | None:
        # A file may have both kinds of node group, so the nearest one above the line decides.
        above = [each for each in self._self_managed if each <= line]
        if {self._self_managed[each] for each in above[-1:] or self._self_managed} == {True}:
            return "the node group's autoscaling_group_tags"
        return next((home for sign, home in _TERRAFORM_HOMES.items() if sign in self._text), None)

    def _snippet(self, label: RefusedLabel, key: str, value: str) -> tuple[str, str]:
        """Say where the tag goes, and how it is written there."""
        platform, quoted = label.platform, json.dumps(value)
        if platform in _TAG_MAPS:
            return f"add this to {_TAG_MAPS[platform]}", f'"{key}": {quoted}'
        if platform is Platform.CLOUDFORMATION and (self._has_group or "::LaunchTemplate" in self._text):
            fields: dict[str, object] = {"Key": key, "Value": {"Fn::Sub": value} if "${" in value else value}
            home = "the instance Tags in the launch template's TagSpecifications"
            if self._has_group:
                home, fields["PropagateAtLaunch"] = "the Auto Scaling group's Tags", False
            return f"add this to {home}", ("" if self._in_json else "- ") + json.dumps(fields)
        if platform is Platform.TERRAFORM:
            block = f'{{\n  key = "{key}"\n  value = {quoted}\n  propagate_at_launch = false\n}}'
            if self._has_group and not self._in_json:
                return "add this to the aws_autoscaling_group", f"tag {block}"
            if "worker_groups" in self._text and not self._in_json:
                return "add this to the worker group's tags", block
            if tags := self._terraform_tags(label.line):
                return f"add this to {tags}", self._map_entry(platform, key, value)
        if re.search("create[- ]nodegroup", self._text):
            return "add this to --tags", shlex.quote(f"{key}={value}")
        tag = shlex.quote(f",ResourceType=auto-scaling-group,PropagateAtLaunch=false,Key={key},Value={value}")
        where = "" if self._on_aws else ", if the cluster is on AWS"
        return f"tag the Auto Scaling group{where}", f'{_TAG_GROUP} --tags ResourceId="$GROUP"{tag}'
