import base64
import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from node_labeler_cli.assets import ROOT
from node_labeler_cli.check.files import read_paths
from node_labeler_cli.check.findings import check_content

ROLE = "node-role.kubernetes.io/web"
KEYS = st.sampled_from([ROLE, "node-restriction.kubernetes.io/pci", "kubernetes.io/role"])
NAMES = st.sampled_from(
    ["pool", "labels", "nodeLabels", "extra", "EXTRA_ARGS", "settings", "spec", "no_taints"]
)
# Each harmless neighbour ends before the key begins, so it must excuse nothing.
NEIGHBOURS = st.sampled_from(["name", "nodeSelector", "taints", "tags", "annotations", "metadata"])


def indent(text):
    return textwrap.indent(text, "  ")


NESTINGS = {
    "yaml": [
        lambda name, other, body: f"{other}:\n  a: b # the end\n{name}:\n{indent(body)}",
        lambda name, other, body: (
            f"{other}:\n- a: b\n{name}:\n- {other}: x\n  inner:\n{indent(indent(body))}"
        ),
        lambda name, other, body: f"{{{{- if .on }}}}\n{name}: |\n{indent(body)}\n{{{{- end }}}}",
    ],
    "json": [
        lambda name, other, body: f'{{"{other}": {{"a": "#b"}}, "{name}": {body}}}',
        lambda name, other, body: f'{{\n  "{other}": [],\n  "{name}": [\n{indent(indent(body))}\n  ]\n}}',
    ],
    "hcl": [
        lambda name, other, body: f'{other} = {{ a = "https://x" }}\n{name} = {{\n{indent(body)}\n}}',
        lambda name, other, body: f'module "{name}" {{\n  {other} = []\n{indent(body)}\n}}',
    ],
    "toml": [lambda name, other, body: f'[{other}]\na = "b"\n\n[settings.{name}]\n{body}'],
    "shell": [
        lambda name, other, body: f"#!/bin/sh\nkubectl get {other}; {body}",
        lambda name, other, body: f"{name}() {{\n  echo starting now\n{indent(body)}\n}}",
        lambda name, other, body: f"cat >{name} <<EOF\n{body}\nEOF",
    ],
    "program": [
        lambda name, other, body: f"import x\nmake({{ {other}: [1], {name}: {body} }});",
        lambda name, other, body: f"// {other}\ndef {name}():\n{indent(body)}",
    ],
}
LEAVES = {
    "yaml": ["@: ''", '"@": x', "- @=x", "x: [a=b, '@=']", "x: a=b,@=y"],
    "json": ['{"@": ""}', '"@=x"', '["--flag", "a=b,@"]'],
    "hcl": ['"@" = ""', 'x = ["@=${var.y}"]', 'x = merge(local.a, { "@" = "" })'],
    "toml": ['"@" = ""', "x = ['@=y']"],
    "shell": [
        "X=@=y",
        "join --taint a --with '@='",
        'echo "@=y" >> f',
        'echo "@=y"',
        "set -- \\\n  @",
        "for l in @; do :; done",
    ],
    "program": ["{ '@': 'y' }", 'x["@"] = ""', "`@=${y}`", 'add("@", "")'],
}
PACKINGS = [
    str,
    lambda text: json.dumps({"content": text}),
    lambda text: json.dumps({"content": text}).replace("/", "\\/"),
    lambda text: "data: " + base64.b64encode(text.ljust(24).encode()).decode(),
    lambda text: f"files:\n- content: |\n{indent(indent(text))}",
    lambda text: f"locals {{\n  a = <<-EOT\n{indent(text)}\n  EOT\n}}",
]


@st.composite
def files(draw):
    key, language = draw(KEYS), draw(st.sampled_from(sorted(LEAVES)))
    text = draw(st.sampled_from(LEAVES[language])).replace("@", key)
    for nest in draw(st.lists(st.sampled_from(NESTINGS[language]), max_size=3)):
        text = nest(draw(NAMES), draw(NEIGHBOURS), text)
    for pack in draw(st.lists(st.sampled_from(PACKINGS), max_size=2)):
        text = pack(text)
    return key, text


@settings(max_examples=500)
@given(files(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"]))
def test_a_planted_key_is_always_found_or_listed(planted, encoding):
    key, text = planted
    checked = check_content(f"{text}\n# Café\n".encode(encoding))
    assert any(
        key in each for each in [*(finding.label for finding in checked.findings), *checked.unchecked]
    ), text


def checked(text):
    return check_content(textwrap.dedent(text).replace("@", ROLE).encode())


@pytest.mark.parametrize(
    "text",
    [
        "az aks nodepool add \\\n  --tags env=prod \\\n  --labels @=true",
        'echo "Joining node" && k0s install worker --labels=@',
        'labels() {\n  echo "worker_labels: @=true"\n}',
        "kubectl apply -f - <<EOF\nkind: Deployment\nEOF\nk0s install worker --labels=@",
        "k0s install --token $(ls | grep token) --labels=@",
        'NodeGroup(logger=logger, labels={"@": ""})',
        'new Cluster({ kubectl: true, labels: { "@": "" } });',
        "data:,ARGS%3Dnode-role.kubernetes.io%2Fweb%3Dtrue",
        '{ labels = common // { "@" = ""; }; }',
        'extra = a if not spot else "@=true"',
        'labels_and_taints = ["@=true"]',
        'taints = []\nif spot:\n    extra = {"@": ""}',
        "pool: # Not a nodeSelector\n  @: ''",
        'if use_taints:\n    extra = {"@": ""}',
        'resource "kubernetes_secret" "a" {\n  data = { script = "join --labels=@" }\n}',
        "kind: InstanceGroup\nspec:\n  kubelet:\n    nodeLabels:\n      @: ''",
        "apiVersion: apps/v1\nkind: DaemonSet\nspec:\n  command: [kubelet, --node-labels=@]",
        "apiVersion: v1\nkind: Pod\nspec:\n  args: [agent, --node-label, @]\n  image: rancher/k3s",
        """kubectl patch kubeadmconfig a -p '{"kubeletExtraArgs": {"node-labels": "@"}}'""",
        "kubectl create secret generic join --from-literal=LABELS=@",
        "- path: /machine/nodeLabels\n  value: {@: ''}",
        'tags["a"] = 1; pool["labels"] = {"@": ""}',
        'L="@="\nkubectl label node a $L\njoin --with "${L}"',
        'L="@="\nkubectl get nodes; join $L',
        'export L="@="\nkubectl label node a $L\n./join',
        'L="@=" ./join\nkubectl label node a $L',
        'L="@="\nexport L\nkubectl label node a $L',
        "helm install a b --set tolerations[0].key=a --set 'extra'='@'",
    ],
)
def test_a_harmless_word_nearby_excuses_nothing(text):
    assert any(ROLE in why for why in checked(text).unchecked)


@pytest.mark.parametrize("key", ["kubernetes.io/capacity", "app.kubernetes.io/part-of", "team.k8s.io/name"])
@pytest.mark.parametrize(
    "text",
    [
        'new Nodegroup(this, "a", {\n  labels: { "%": "x" },\n});',
        'module "own" {\n  worker_labels = { a = "b", "%" = "x" }\n}',
        "pools:\n- name: a\n  labels:\n    %: x",
        '#!/bin/sh\nexport NODE_LABELS="a=b,%=x"',
    ],
)
def test_any_refused_key_in_a_pools_labels_is_listed(text, key):
    (why,) = checked(text.replace("%", key)).unchecked
    assert f"refuse {key}," in why


@pytest.mark.parametrize("ending", ["${each.key}", "a-{{ .Pool }}-b", "a-$POOL"])
def test_a_listed_key_keeps_its_template(ending):
    key = f"node-role.kubernetes.io/{ending}"
    (why,) = checked(f'extra = {{ "{key}" = "" }}').unchecked
    assert f"refuse {key}," in why


def test_a_line_that_a_template_writes_among_bottlerockets_labels_is_listed():
    text = '[settings.kubernetes.node-labels]\na = "b"\n{{ more }}\n\n[settings.kernel]\nc = "d"'
    assert checked(text).unchecked == ["line 3: the label {{ more }} is filled in later"]


def test_broken_yaml_is_searched_for_flags_but_not_in_its_descriptions():
    result = checked("a:\n\tb: c\n  description: Once --node-labels=@\n  run: kubelet --node-labels=@")
    assert [each.line for each in result.findings] == [4]
    assert ["not valid YAML" in why for why in result.unchecked] == [True]


def test_a_listed_key_is_given_with_its_line():
    (why,) = checked('module "own" {\n  pools = {\n    a = { labels = { "@" = "" } }\n  }\n}').unchecked
    assert (why.startswith("line 3:"), ROLE in why) == (True, True)


@pytest.mark.parametrize(
    "text",
    [
        "spec:\n  nodeSelector:\n    @: ''",
        "tolerations:\n- operator: Exists\n  key: @",
        "affinity:\n  nodeAffinity:\n    terms:\n      - matchExpressions:\n          - key: @",
        'podSpec.NodeSelector = map[string]string{\n\t"@": "",\n}',
        "helm install a b --set 'nodeSelector.node-role\\.kubernetes\\.io/web='",
        '[settings.kubernetes.node-taints]\n"@" = ["a"]',
        "kubelet --register-with-taints=@=a:NoSchedule",
        "metadata:\n  annotations:\n    @: x",
        (
            'tags = {\n  "k8s.io/cluster-autoscaler/node-template/label/@" = ""\n'
            '  "kubernetes.io/role/elb" = 1\n}'
        ),
        "Tags:\n  - Key: node-labeler:labels\n    Value: @=x",
        "a: b  # was @\n",
        "/*\n  old: @\n*/\nconst a = 1;",
        "Give the node the @ label, then wait.",
        'kubectl label node "$NODE" \\\n  @=',
        (
            "apiVersion: karpenter.sh/v1\nkind: NodePool\nspec:\n  template:\n    metadata:\n"
            "      labels:\n        @: ''"
        ),
        "apiVersion: kops.k8s.io/v1alpha2\nkind: InstanceGroup\nspec:\n  nodeLabels:\n    @: ''",
        'resource "kubernetes_labels" "a" {\n  kind = "Node"\n  labels = {\n    "@" = ""\n  }\n}',
        'if key == "@":\n    pass',
        'if [[ "$LOG" =~ "--node-label=@" ]]; then exit; fi',
        "metadata:\n  annotations:\n    capacity.cluster-autoscaler.kubernetes.io/labels: @=x",
        "selector:\n  labels: @=x",
        "- op: add\n  path: /spec/tolerations/-\n  value:\n    key: @",
        'values["nodeSelector"] = {"@": ""}',
        'List(nodes, client.MatchingLabels{"@": ""})',
        'echo "==> Setting @..."',
        "package shop\n\nfunc New() Item {\n\treturn Item{\n\t\tLabels: nil,\n\t}\n}",
        '"use strict";\nf({\n  labels: a,\n  userData: b,\n});',
        '[site]\ntitle = "Notes"\nlabel = "draft"',
        (
            'variable "self_managed_node_groups" {\n'
            "  type = map(object({ bootstrap_extra_args = optional(string) }))\n}"
        ),
        'resource "aws_instance" "bastion" {\n  user_data = file("init.sh")\n}',
        "labels: {app.kubernetes.io/name: [",
        'helm install a b --set "tolerations[1]"."key"="@"',
        'KEY=@\nkubectl label node a \\\n  "${KEY}=yes"\nkubectl get nodes -l $KEY',
        'import a\nassert "--node-labels=@=yes" in script',
        'import a\nif flag == "--node-labels=@":\n    pass',
        "worker:\n  podLabels:\n    app.kubernetes.io/name: a",
        "pool: a\ncommonLabels:\n  app.kubernetes.io/name: a",
        "pool:\n  labels:\n    node.kubernetes.io/lifecycle: spot\n    kubernetes.io/os: linux",
        "pool:\n  tags:\n    kubernetes.io/cluster/a: owned",
        '[settings.kubernetes.node-labels]\na = "b"\n[settings.kernel]\n${more}',
    ],
)
def test_harmless_places_and_unrelated_files_pass_in_silence(text):
    result = checked(text)
    assert (result.findings, result.unchecked) == ([], [])


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("bootstrap.sh c --kubelet-extra-args '% %'", [1]),
        ("kubelet % \\\n  --v=2 \\\n  %", [3]),
        ("apiVersion: node.eks.aws/v1alpha1\nspec:\n  kubelet:\n    flags:\n    - %\n    - %\n", [6]),
        ("if [ -n $A ]; then kubelet %; else kubelet %; fi", []),
        ("kubelet %\nkubelet %", []),
        ("kubelet {{ if .A }}%{{ else }}%{{ end }}", []),
        ("flags:\n{{ if .A }}\n- %\n{{ else }}\n- %\n{{ end }}\n", []),
        ('module "a" {\n  kubelet_extra_args = var.a ? "%" : "%"\n}', []),
    ],
)
def test_a_second_taints_flag_on_one_command_line_is_a_finding(text, lines):
    findings = checked(text.replace("%", "--register-with-taints=a:NoSchedule")).findings
    assert [(each.line, each.label) for each in findings] == [
        (line, "--register-with-taints") for line in lines
    ]


@pytest.mark.parametrize(
    ("text", "said", "unsaid"),
    [
        (
            "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\nnodes:\n- labels: {@: a}",
            "only on AWS",
            "node-labeler:",
        ),
        ("k3d cluster create --k3s-node-label '@=a^agent:0'", "only on AWS", "agent:0"),
        (
            "kubelet --node-labels=@={{ if .Big }}large{{ else }}small{{ end }}",
            "web={{ if .Big }}large{{ else }}small",
            "Value=web'",
        ),
        (
            "kubelet --node-labels=node-role.kubernetes.io/{% if a == 1 %}x{% endif %}=y",
            "is a template",
            "Value='",
        ),
        ("kubelet --node-labels=node-role.kubernetes.io/", "Value=ROLE", "Value='"),
        (
            'module "eks" {\n  worker_groups = [{ kubelet_extra_args = "--node-labels=@" }]\n}',
            "worker group's tags",
            "launch_template",
        ),
        ('locals {\n  a = "--node-labels=@"\n}', "group, if the cluster is on AWS", "launch"),
        ("/etc/eks/bootstrap.sh --node-labels=@", "tag the Auto Scaling group:", "if the cluster"),
        ("eksctl create nodegroup --node-labels @", "add this to --tags", "$GROUP"),
        ('k3d --node-label=@={{ pool | default("web") }}', 'default("web")', "default(web)"),
        ('const args = "--node-labels=@=" + pool;', "web=${pool}", "Value=web'"),
        ('args = f"--node-labels=@={pool}"', "is a template", "Value=web'"),
    ],
)
def test_the_fix_names_only_what_the_file_has_and_keeps_a_template(text, said, unsaid):
    (finding,) = check_content(text.replace("@", ROLE).replace("^", "@").encode()).findings
    assert (said in finding.fix, unsaid in finding.fix) == (True, False), finding.fix


def test_the_products_own_source_lists_nothing():
    paths = [str(ROOT / name) for name in ("layers", "functions", "manifests", "template.yaml")]
    results = {path: check_content(content) for path, content in read_paths(paths)}
    assert len(results) > 50
    assert [path for path, result in results.items() if result.findings or result.unchecked] == []
