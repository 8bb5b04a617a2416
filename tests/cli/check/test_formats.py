"""In samples/, a label that must be found has REFUSED in its name. All else there must pass in silence."""

import base64
import gzip
import json
import random
import re
import textwrap
from email.mime.application import MIMEApplication
from email.mime.multipart import MIMEMultipart
from pathlib import Path

import pytest

from node_labeler_cli.check.findings import check_content
from spellings import ROLE

SAMPLES = {path.name: path.read_text() for path in sorted(Path(__file__).with_name("samples").iterdir())}
SCRIPT = f"#!/bin/sh\nkubelet --node-labels={ROLE}web=\n".encode()

SAVES = {
    "plain": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-be"),
    "little-endian UTF-16 with no mark": lambda text: text.encode("utf-16-le"),
    "padded with zeros": lambda text: text.encode() + bytes(64),
    "UTF-32": lambda text: text.encode("utf-32"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def found(content):
    checked = check_content(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return [(each.line, each.label) for each in checked.findings], checked.unchecked


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_gives_exactly_its_refused_labels_however_it_is_saved(name, save):
    lines = enumerate(SAMPLES[name].splitlines(), 1)
    expected = [
        (number, label) for number, line in lines for label in re.findall(r"[\w.-]+/REFUSED-\d", line)
    ]
    assert found(SAVES[save](SAMPLES[name])) == (expected, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "cp1252", "gbk"])
@pytest.mark.parametrize("after", ["", "\nkind: Script", "\nexit"])
@pytest.mark.parametrize("spaces", range(3))
def test_base64_is_read_whatever_its_encoding_and_whatever_word_follows(encoding, after, spaces):
    script = f"# Café{' ' * spaces}\nkubelet --node-labels={ROLE}web".encode(encoding)
    assert found(base64.b64encode(script) + after.encode()) == ([(1, f"{ROLE}web")], [])


def test_plain_text_is_not_mistaken_for_another_encoding():
    assert found(f"kubelet --node-labels={ROLE}web\n#{'$%' * 5000}\n") == ([(1, f"{ROLE}web")], [])


def test_user_data_is_followed_through_yaml_base64_gzip_and_mime():
    message = MIMEMultipart(_subparts=[MIMEApplication(gzip.compress(SCRIPT), "x-gzip")])
    packed = base64.encodebytes(gzip.compress(message.as_bytes())).decode()
    document = "kind: X\nspec:\n  userData: |\n" + textwrap.indent(packed, "    ")
    assert found(document.encode()) == ([(4, f"{ROLE}web")], [])
    assert found(packed.encode()) == ([(1, f"{ROLE}web")], [])
    piped = f"#!/bin/sh\n\necho {base64.b64encode(SCRIPT).decode()} | base64 -d | sh\n"
    assert found(piped.encode()) == ([(3, f"{ROLE}web")], [])


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("kubelet --node-labels=a=b,$MORE", "line 1: the label $MORE"),
        ("kubelet --node-labels=kubernetes.io/${name}=1", "kubernetes.io/${name}"),
        ('bootstrap.sh --kubelet-extra-args "$ARGS"', "come from $ARGS"),
        (
            "nodeGroups:\n- labels:\n    a: b\n    {{- toYaml .Values.more | nindent 4 }}\n",
            "line 4: these labels",
        ),
        ('resource "aws_eks_node_group" "a" {\n  labels = var.labels\n}', "line 2: the label ${var.labels}"),
        ('resource "aws_eks_node_group" "a" {\n  labels = { for k in var.l : k => "" }\n}', "computed"),
        ('resource "aws_instance" "worker" {\n  user_data = file("init.sh")\n}', "another file"),
        ('module "eks" {\n  eks_managed_node_groups = var.groups\n}', "comes from ${var.groups}"),
        ('resource "aws_eks_node_group" "a" {\n  labels = {\n', "not valid HCL"),
        ('ARGS="$1"\nbootstrap.sh --kubelet-extra-args "$ARGS"', "come from $ARGS"),
        ("spec:\n  userData: |\n    {{ .Values.userData | nindent 4 }}\n", "userData is computed"),
        ("nodeGroups:\n- labels: {a: b\n", "not valid YAML"),
        ("tags:\n  node-labeler:roles: ${role}\n", "filled in later"),
        (gzip.compress(SCRIPT, mtime=0)[:-12], "cut short"),
        (b"\x89PNG\0\0\0\rIHDR", "not text"),
    ],
)
def test_what_cannot_be_judged_is_listed(content, why):
    findings, unchecked = found(content)
    assert (findings, len(unchecked)) == ([], 1)
    assert why in unchecked[0]


@pytest.mark.parametrize(
    "content",
    [
        'echo "node-label: [@=true]" > config.yaml',
        "printf 'node-label:\\n  - @=true\\nnode-taint:\\n  - node-role.kubernetes.io/t=1:NoSchedule\\n' >c",
        '#!/bin/sh\necho "node-label:" >>c\necho "  - @=true" >>c\n',
        "#!/bin/sh\ncat >c <<-EOF\n\tnode-label:\n\t  - @=true\n\tEOF\n",
        "aws eks create-nodegroup --cluster-name c \\\n  --labels a=b,@=true",
        "apiclient set 'kubernetes.node-labels.\"@\"=true'",
        "sed -i 's#^ARGS=#& --node-labels=@#' /etc/default/kubelet",
        "kubelet --node-labels=a=b%{ if gpu },@=true%{ endif }",
        "L=x=y\nkubelet --node-labels=${L:-@=true}",
        "- {op: add, path: /spec/nodeRegistration/kubeletExtraArgs/node-labels, value: '@='}",
        'eks_node_groups = {\n  one = { labels = { "@" = "" } }\n}',
        '["settings"."kubernetes"."node-labels"]\n"@" = ""',
    ],
)
def test_rarer_ways_to_hand_over_a_label(content):
    line = content[: content.index("@")].count("\n") + 1
    assert found(content.replace("@", f"{ROLE}web").encode()) == ([(line, f"{ROLE}web")], [])


@pytest.mark.parametrize(
    "content",
    [
        "sed -i 's#--node-labels=@=##' /etc/default/kubelet",
        '<powershell>\n<#\n--node-labels=@\n#>\nWrite-Host "not --node-labels=@"\n',
        "apiVersion: apps/v1\nkind: DaemonSet\nspec: {args: ['--node-labels=@']}",
        'locals {\n  tags = { "node-labeler:labels" = var.gpu ? "team=ml" : "team=web" }\n}',
        "aws ec2 create-tags --tags Key=node-labeler:roles,Value=gpu && echo done",
    ],
)
def test_lookalikes_pass_in_silence(content):
    assert found(content.replace("@", f"{ROLE}web").encode()) == ([], [])


@pytest.mark.parametrize(
    ("content", "fix"),
    [
        (
            'resource "aws_autoscaling_group" "a" {}\nlocals {\n  a = "--node-labels=@"\n}',
            "propagate_at_launch",
        ),
        ('{"resource": {"aws_eks_node_group": {"a": {"labels": {"@": ""}}}}}', '"node-labeler:roles": "web"'),
        ("Resources: {G: {Type: AWS::EKS::Nodegroup, Properties: {Labels: {'@': !Ref R}}}}", '"Fn::Sub"'),
        (
            "Resources: {G: {Type: AWS::AutoScaling::AutoScalingGroup, A: --node-labels=@}}",
            "PropagateAtLaunch",
        ),
        (
            "items:\n- {apiVersion: a.cluster.x-k8s.io/v1, kubeletExtraArgs: {node-labels: '@'}}",
            "Machine's labels",
        ),
        ("tags: {node-labeler/roles: web}", "did you mean node-labeler:roles?"),
        ("aws eks tag-resource --tags node-labeler:taints=a=b:NoShedule", "is not an effect"),
    ],
)
def test_the_fix_suits_the_file(content, fix):
    (finding,) = check_content(content.replace("@", f"{ROLE}web").encode()).findings
    assert fix in finding.fix


def test_a_role_is_refused_whatever_is_filled_into_its_name():
    assert found("kubelet --node-labels=" + ROLE + "{{ role }}=,example.com/${x}=") == (
        [(1, ROLE + "{{ role }}")],
        [],
    )


@pytest.mark.parametrize("first_line", ["```yaml", "%YAML 1.1", "${header}"])
def test_an_odd_first_line_does_not_hide_yaml(first_line):
    assert found(f"{first_line}\n---\nnode-label: {ROLE}a=b\n") == ([(3, f"{ROLE}a")], [])


NODE_GROUP = '{\n\t"nodeGroups": [{"url": "a // b /* c",@\n\t"labels": {"' + ROLE + 'web": ""}}]\n}'


@pytest.mark.parametrize(
    ("before", "within", "after"),
    [
        ("```json\n", "", "\n```\n"),
        ("// exported: today\n", "", ""),
        ("/* Don't edit:\n   it's generated */\n", "", ""),
        ("", ' // was "labels": {"kubernetes.io/old": ""}', "\n// the end"),
        ("", ' /* "labels": {"kubernetes.io/old": ""}, */', ""),
        ("", f' "note": {json.dumps(chr(0x1F680))},', ""),
    ],
)
def test_json_is_read_past_fences_comments_and_escaped_emoji(before, within, after):
    content = before + NODE_GROUP.replace("@", within) + after
    assert found(content.encode()) == ([(before.count("\n") + 3, f"{ROLE}web")], [])


@pytest.mark.parametrize("first_line", ["{{- if .Values.on }}", "{{/* nodes */}}", '{{ "# nodes" }}'])
def test_a_template_is_not_taken_for_json_with_comments(first_line):
    content = f"{first_line}\nuserData: |\n  ls /*\n  kubelet --node-labels={ROLE}web=\n"
    assert found(content.encode()) == ([(4, f"{ROLE}web")], [])


def test_json_under_a_stray_line_is_not_passed_in_silence():
    _, (unchecked, key) = found(("$ cat cluster.json\n" + NODE_GROUP.replace("@", "")).encode())
    assert ("not valid YAML or JSON" in unchecked, f"{ROLE}web" in key) == (True, True)


def test_a_broken_document_hides_no_other():
    findings, unchecked = found(f"nodeGroups: [\n---\nnode-label: {ROLE}a=b\n")
    assert (findings, len(unchecked)) == ([(3, f"{ROLE}a")], 1)


@pytest.mark.parametrize(
    "template",
    [
        "tags:\n  node-labeler:taints: %s\n",
        "Tags:\n- {Key: 'node-labeler:taints', Value: '%s'}\n",
        'locals {\n  tags = { "node-labeler:taints" = jsonencode(["%s"]) }\n}\n',
        '#!/bin/sh\naws ec2 create-tags --tags "Key=node-labeler:taints,Value=%s,Key=a"\n',
    ],
)
def test_our_own_tags_are_validated_wherever_they_are_written(template):
    assert found(template % "a=b:NoSchedule") == ([], [])
    (finding,) = check_content((template % "a=b").encode()).findings
    assert (finding.line, finding.label) == (2, "node-labeler:taints")
    assert "has no effect" in finding.fix


def test_an_unknown_name_of_ours_counts_only_among_tags():
    assert found(json.dumps({"scripts": {"node-labeler:build": "make"}})) == ([], [])
    assert found(json.dumps({"tags": {"node-labeler:role": "a"}})) == ([(1, "node-labeler:role")], [])


@pytest.mark.parametrize(
    ("name", "native"), [("cluster-api.yaml", "Cluster API"), ("karpenter.yaml", "From v1.9.0")]
)
def test_a_platforms_own_way_comes_first(name, native):
    findings = check_content(SAMPLES[name].encode()).findings
    assert {each.fix[: len(native)] for each in findings} == {native}


def test_no_mutation_of_a_sample_crashes_a_reader():
    dice = random.Random(0)
    pieces = [
        *"{}[]()\"'`$\\:=,#&*!|>-\n\t\0%",
        "{{",
        "}}",
        "${",
        "<<EOF\n",
        "---\n",
        "!Ref ",
        "!Join ",
        "<<: ",
        "// ",
        "/*",
        "é",
        "\U000f0000",
    ]
    found = 0
    for _ in range(3000):
        text = dice.choice([*SAMPLES.values()])
        for _ in range(dice.randint(1, 6)):
            start = dice.randrange(len(text) + 1)
            end = start + dice.choice([0, 0, 1, 5, 40])
            text = text[:start] + dice.choice([*pieces, "", text[end : end + 60]]) + text[end:]
        checked = check_content(text.encode())
        assert all(1 <= each.line <= text.count("\n") + 1 for each in checked.findings)
        found += len(checked.findings)
    assert found
