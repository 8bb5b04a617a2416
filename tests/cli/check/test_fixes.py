import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from node_labeler_cli.check.findings import check_content
from node_labeler_cli.sandbox import binaries

SAMPLES = sorted(Path(__file__).with_name("samples").iterdir())


def as_tags(snippet):
    """Read a snippet as its own tool would."""
    if " = " in snippet:
        console = [binaries.find("tofu"), "console"]
        done = subprocess.run(
            console, input=f"jsonencode({{{snippet}}})", capture_output=True, text=True, check=True
        )
        return json.loads(json.loads(done.stdout))
    parsed = yaml.safe_load(snippet)
    parsed = parsed[0] if isinstance(parsed, list) else parsed
    return {parsed["Key"]: parsed["Value"]} if "Key" in parsed else parsed


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_pasting_every_fix_gives_the_node_every_label_that_was_wanted(sandbox, launch, shell, path):
    group, findings = sandbox.group("web"), check_content(path.read_bytes()).findings
    assert findings
    for finding in findings:
        if finding.snippet.startswith("aws "):
            shell(f"GROUP=web\n{finding.snippet}")
        else:
            group.tag(as_tags(finding.snippet))
    instance = group.launch()
    instance.register()

    assert launch(instance.event).reason == "Labeled"
    assert instance.node.labels.keys() == {finding.label for finding in findings}
    for finding in findings:
        written = finding.source.partition(finding.label)[2].lstrip('"=: ')
        assert re.match(r"\w*", written)[0] == instance.node.labels[finding.label]


@pytest.mark.parametrize(
    ("label", "advice"),
    [
        ("node-role.kubernetes.io/master=", "AllowProtected"),
        (
            "node-restriction.kubernetes.io/instance-profile=x",
            "Key=node-labeler:facts,Value=instance-profile",
        ),
        ("owned.node-restriction.kubernetes.io/x=", "the labeler's own"),
    ],
)
def test_a_label_that_a_plain_tag_cannot_give_gets_its_own_advice(label, advice):
    (finding,) = check_content(f"kubelet --node-labels={label}".encode()).findings
    assert advice in finding.fix


@pytest.mark.parametrize(
    "config",
    [
        'resource "aws_eks_node_group" "a" {\n  labels = { "node-role.kubernetes.io/batch" = "yes" }\n}',
        (
            "Resources:\n  G:\n    Type: AWS::EKS::Nodegroup\n"
            "    Properties: {Labels: {node-role.kubernetes.io/batch: 'yes'}}"
        ),
    ],
)
def test_a_managed_node_groups_label_moves_to_its_own_tags(sandbox, launch, config):
    (finding,) = check_content(config.encode()).findings
    assert "node group's own tags" in finding.advice
    instance = sandbox.node_group("batch", as_tags(finding.snippet)).launch()
    instance.register()
    launch(instance.event)
    assert instance.node.labels == {finding.label: "yes"}


def test_kubeadms_own_role_is_only_to_be_removed():
    labels = "node-role.kubernetes.io/control-plane,node-role.kubernetes.io/etcd"
    config = f"kind: InitConfiguration\nnodeRegistration: {{kubeletExtraArgs: {{node-labels: '{labels}'}}}}"
    own, other = check_content(config.encode()).findings
    assert (own.fix, "Value=etcd" in other.fix) == ("Remove it: kubeadm sets this role itself.", True)


def test_each_kind_of_group_in_the_eks_module_is_sent_to_its_own_tags():
    group = '{\n    a = { args = "--node-labels=node-role.kubernetes.io/a" }\n  }'
    config = f'module "eks" {{\n  self_managed_node_groups = {group}\n  eks_managed_node_groups = {group}\n}}'
    homes = [each.advice.split()[-1] for each in check_content(config.encode()).findings]
    assert homes == ["autoscaling_group_tags:", "launch_template_tags:"]
