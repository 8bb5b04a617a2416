import gzip
import json
import subprocess
import sys
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from pathlib import Path
from urllib.parse import unquote_plus

import pytest
import yaml

from node_labeler_cli.render.quoting import hcl
from node_labeler_cli.sandbox import binaries, faults
from node_labeler_cli.sandbox.account import HOOK
from node_labeler_cli.sandbox.cluster import GATE_TAINT
from node_labeler_cli.sandbox.server import HttpReply
from spellings import CA

ASK = ("--role", "gpu", "--label", "tier=1", "--taint", "dedicated=gpu:no_schedule")
TAGS = {
    "node-labeler:roles": "gpu",
    "node-labeler:labels": "tier=1",
    "node-labeler:taints": "dedicated=gpu:NoSchedule",
    f"{CA}label/node-role.kubernetes.io/gpu": "",
    f"{CA}label/tier": "1",
    f"{CA}taint/dedicated": "gpu:NoSchedule",
    "node-labeler.kept": "+76fc7e4c +bcc4c3db +ea1fefd4",
}
MANAGED = {"eks:nodegroup-name": "web", "eks:cluster-name": "sandbox"}
HOSTILE = 'it\'s "$(touch pwned)" `touch pwned` ${var.x} $${y} %{z} \\ # a\nb'


@pytest.fixture
def web(sandbox):
    sandbox.deploy()
    return sandbox.group("web", hooked=False)


def test_apply_writes_unpropagated_tags_and_the_hook_and_launches_get_them(cli, web, hooks_of, launch):
    web.launch().register()
    assert cli("enroll", "web", *ASK, "--apply").code == 0
    assert (web.tags, hooks_of(web)) == (TAGS, {HOOK: (900, "CONTINUE")})
    instance = web.launch()
    instance.register()
    assert (launch(instance.event).reason, instance.node.roles) == ("Labeled", {"gpu"})
    web.untag(*TAGS)
    (row,) = cli("plan", "--instance", instance.id, "--format", "json").json["results"]
    assert row["desired"] == []


def test_launches_enter_service_through_a_hook_that_outlives_its_stack(sandbox, cli, web):
    web.tag({"kubernetes.io/cluster/sandbox": "owned"})
    assert cli("enroll", "web", *ASK, "--apply").code == 0
    sandbox.stacks.deployed = None
    instance = web.launch()
    assert instance.state == "Pending:Wait"
    sandbox.clock.advance(minutes=16)
    assert instance.state == "InService"


@pytest.mark.parametrize("output", ["aws-cli", "terraform", "cloudformation", "eksctl", "capa", "json"])
def test_every_format_gives_a_hook_that_terminates_nothing(cli, web, output):
    web.tag({"kubernetes.io/cluster/sandbox": "owned"})
    printed = cli("enroll", "web", *ASK, "--format", output).out
    assert ("CONTINUE" in printed, "ABANDON" in printed) == (True, False)


def test_a_hook_that_abandons_is_told_with_its_risk_and_changed_when_asked(cli, web, hooks_of):
    web.hook(default="ABANDON")
    run = cli("enroll", "web", *ASK, "--apply")
    assert "If the labeler is down or deleted, each new instance is terminated" in " ".join(run.err.split())
    assert hooks_of(web) == {HOOK: (900, "ABANDON")}
    cli("enroll", "web", "--default-result", "CONTINUE", "--apply")
    assert hooks_of(web) == {HOOK: (900, "CONTINUE")}


def test_the_printed_commands_do_the_same_whatever_the_group_is_called(
    sandbox, cli, shell, hooks_of, tmp_path
):
    sandbox.deploy()
    group = sandbox.group(HOSTILE, hooked=False)
    run = cli("enroll", HOSTILE, *ASK, "--default-result", "abandon")
    assert (group.tags, hooks_of(group)) == ({}, {})
    shell(run.out)
    assert (group.tags, hooks_of(group)) == (TAGS, {HOOK: (900, "ABANDON")})

    pooled = group.launch(into_pool=True)
    printed = cli("unenroll", HOSTILE).out
    later = group.launch()
    shell(printed)
    assert (group.tags, hooks_of(group), pooled.state, later.state) == ({}, {}, "Warmed:Stopped", "InService")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("tags", [{}, MANAGED])
def test_terraform_is_formatted_and_names_stay_text(sandbox, cli, tmp_path, tags):
    sandbox.group(HOSTILE, tags, hooked=False)
    tofu, options = binaries.find("tofu"), {"capture_output": True, "text": True, "cwd": tmp_path}
    printed = cli("enroll", HOSTILE, *ASK, "--format", "terraform").out
    checked = subprocess.run([tofu, "fmt", "-check", "-"], input=printed, **options)
    assert checked.returncode == 0, checked.stderr
    assert f"autoscaling_group_name = {hcl(HOSTILE)}" in printed
    evaluated = subprocess.run([tofu, "console"], input=f"urlencode({hcl(HOSTILE)})", **options)
    assert unquote_plus(json.loads(evaluated.stdout)) == HOSTILE


@pytest.mark.parametrize("tags", [{}, MANAGED])
def test_cloudformation_passes_cfn_lint(sandbox, cli, tmp_path, tags):
    sandbox.group("web: #1", tags, hooked=False)
    path = tmp_path / "template.yaml"
    path.write_text(cli("enroll", "web: #1", *ASK, "--format", "cloudformation").out)
    done = subprocess.run([Path(sys.executable).with_name("cfn-lint"), path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert all(word in path.read_text() for word in (HOOK, *TAGS))


def leaves(value, known, path=""):
    if path in known or not isinstance(value, dict | list):
        yield path, {str: "string", dict: "object", bool: "boolean"}[type(value)]
    elif isinstance(value, list):
        yield from (leaf for item in value for leaf in leaves(item, known, f"{path}[]"))
    else:
        yield from (
            leaf for key, item in value.items() for leaf in leaves(item, known, f"{path}.{key}".lstrip("."))
        )


@pytest.mark.parametrize("tool", ["eksctl", "capa"])
@pytest.mark.parametrize("tags", [{}, MANAGED])
def test_eksctl_and_cluster_api_get_only_fields_of_their_own_schemas(sandbox, cli, tool, tags):
    sandbox.group(HOSTILE, tags, hooked=False)
    printed = cli("enroll", HOSTILE, *ASK, "--format", tool).out
    document = yaml.safe_load(printed)
    known = json.loads(Path(__file__).with_name("schema_fields.json").read_text())["kinds"][document["kind"]]
    assert set(leaves(document, known)) <= known.items()
    given = {key: value for key, value in TAGS.items() if value or tool != "eksctl"}
    assert json.dumps(given, sort_keys=True) in json.dumps(document, sort_keys=True)
    assert ("no field for a lifecycle hook" in printed) == (tool == "eksctl")


@pytest.mark.parametrize(
    ("tags", "word"),
    [
        ({"alpha.eksctl.io/nodegroup-name": "web", "aws:cloudformation:stack-name": "s"}, "ClusterConfig"),
        ({"aws:cloudformation:stack-name": "s"}, "AWS::AutoScaling"),
        ({"sigs.k8s.io/cluster-api-provider-aws/cluster/sandbox": "owned"}, "AWSMachinePool"),
        ({"ManagedBy": "Terraform"}, "aws_autoscaling_group_tag"),
    ],
)
def test_the_format_defaults_to_the_tool_that_owns_the_group(cli, web, tags, word):
    web.tag(tags)
    assert word in cli("enroll", "web", *ASK).out


def test_a_managed_node_groups_name_and_cluster_are_enough(sandbox, cli):
    group = sandbox.group("eks-web-1234", MANAGED, hooked=False)
    assert cli("enroll", "web", "--role", "web", "--apply", NODE_LABELER_CLUSTER=None).code == 0
    assert group.tags["node-labeler:roles"] == "web"


@pytest.mark.parametrize("status", [None, "ROLLBACK_COMPLETE"])
def test_with_no_working_stack_it_says_how_long_each_launch_waits(sandbox, cli, status):
    if status:
        sandbox.deploy().status = status
    sandbox.group("web", hooked=False)
    run = cli("enroll", "web", *ASK, "--format", "json")
    assert (run.json["hook"]["default_result"], "each new instance waits 900 s" in run.err) == (
        "CONTINUE",
        True,
    )


def test_enrolling_again_replaces_one_kind_and_its_autoscaler_tags_and_mends_a_typo(cli, web):
    cli("enroll", "web", *ASK, "--apply")
    web.tag({"node-labeler:roles:2": "oops!"})
    assert "replaces the tag node-labeler:roles=gpu" in cli("enroll", "web", "--role", "infer", "--apply").err
    assert web.tags == {key.replace("/gpu", "/infer"): value for key, value in TAGS.items()} | {
        "node-labeler:roles": "infer",
        "node-labeler.kept": "+bcc4c3db +cc6e1081 +ea1fefd4",
    }


def test_long_values_spill_into_suffixed_tags_and_the_tag_limit_is_kept(cli, web):
    def labels(count):
        return [word for n in range(count) for word in ("--label", f"example.com/label-{n}=value")]

    assert cli("enroll", "web", *labels(50), "--apply").code == 2
    assert web.tags == {}
    assert "AWS allows 50" in cli("enroll", "web", *labels(42), "--apply").err
    ours = [value for key, value in web.tags.items() if key.startswith("node-labeler:labels")]
    assert (max(map(len, ours)) <= 256, len(" ".join(ours).split())) == (True, 42)


def test_enrolling_again_keeps_a_longer_timeout_and_other_kinds_and_says_what_it_changes(cli, web, hooks_of):
    web.hook(timeout=3600, default="CONTINUE")
    web.tag({f"{CA}label/team": "ml", "kubernetes.io/cluster/sandbox": "owned"}, taints="t:NoSchedule")
    assert '"node-labeler:taints"' in cli("enroll", "web", "--role", "a", "--format", "terraform").out
    run = cli("enroll", "web", "--label", "team=shop", "--default-result", "ABANDON", "--apply")
    assert hooks_of(web) == {HOOK: (3600, "ABANDON")}
    assert all(
        told in run.err for told in ("from 3600 s and CONTINUE", f"replaces the tag {CA}label/team=ml")
    )


@pytest.mark.parametrize("hook", [(900, "CONTINUE"), (60, "ABANDON")])
def test_a_hook_stays_as_it_is_unless_a_default_result_is_given(sandbox, cli, web, hooks_of, hook):
    web.tag({"kubernetes.io/cluster/sandbox": "owned"})
    web.hook(timeout=hook[0], default=hook[1])
    assert "put-lifecycle-hook" not in cli("enroll", "web", "--label", "a=b").out
    assert cli("enroll", "web", "--label", "a=b", "--apply").code == 0
    assert (hooks_of(web), sandbox.aws.count("autoscaling:PutLifecycleHook")) == ({HOOK: hook}, 0)
    cli("enroll", "web", "--default-result", "ABANDON", "--apply")
    assert hooks_of(web) == {HOOK: (900, "ABANDON")}


def test_another_clusters_group_is_refused_even_by_a_stack_off_eks(sandbox, cli, hooks_of):
    sandbox.deploy(ClusterName="k3s", **sandbox.off_eks()).name = "node-labeler-k3s"
    group = sandbox.group("theirs", {"kubernetes.io/cluster/sandbox": "owned"}, hooked=False)
    assert (cli("enroll", "theirs", *ASK, "--apply", "--cluster", "k3s").code, hooks_of(group)) == (2, {})


def test_a_dotted_cluster_name_gives_a_hook_name_that_aws_takes(sandbox, cli):
    sandbox.group("nodes", {"KubernetesCluster": "k8s.example.com"}, hooked=False)
    run = cli("enroll", "nodes", *ASK, "--format", "json", NODE_LABELER_CLUSTER=None)
    assert run.json["hook"]["name"] == "node-labeler-k8s-example-com"


def test_a_node_group_that_is_still_being_made_is_explained(sandbox, cli):
    sandbox.aws.intercept(
        "eks:DescribeNodegroup", lambda *_: HttpReply(200, b'{"nodegroup": {"status": "CREATING"}}')
    )
    run = cli("enroll", "web", *ASK)
    assert (run.code, "is CREATING" in run.err) == (2, True)


def test_apply_never_hooks_a_control_plane_group(sandbox, cli, hooks_of):
    group = sandbox.group("control-plane", hooked=False)
    assert (cli("enroll", group.name, *ASK, "--apply").code, group.tags, hooks_of(group)) == (0, TAGS, {})


@pytest.mark.parametrize("output", ["aws-cli", "terraform", "cloudformation", "eksctl", "capa"])
def test_no_hook_is_printed_for_a_control_plane_group(sandbox, cli, output):
    sandbox.group("control-plane", hooked=False)
    printed = cli("enroll", "control-plane", *ASK, "--format", output).out
    assert ("node-labeler:roles" in printed, "hook" in printed.lower()) == (True, False)


def test_a_managed_pool_gets_its_hook_from_a_command(sandbox, cli, shell, hooks_of):
    sandbox.deploy()
    group = sandbox.group("web", MANAGED, hooked=False)
    printed = cli("enroll", "web", *ASK, "--format", "capa").out
    assert "lifecycleHooks" not in yaml.safe_load(printed)["spec"]
    shell(printed.partition("So also run:")[2].replace("\n# ", "\n"))
    assert hooks_of(group) == {HOOK: (900, "CONTINUE")}


def test_a_control_plane_group_gets_a_warning(sandbox, cli):
    sandbox.group("a", {"k8s.io/role/control-plane": "1"})
    sandbox.group("postmaster")
    assert "Never hook one" in cli("enroll", "a", *ASK).err
    assert "Never hook one" not in cli("enroll", "postmaster", *ASK).err


@pytest.mark.parametrize(
    ("flags", "fix"),
    [
        (["--taint", "a=b"], "--taint, item 'a=b'"),
        (["--role", "master"], "AllowProtected"),
        ([], "at least one"),
    ],
)
def test_bad_input_writes_nothing(cli, web, hooks_of, flags, fix):
    run = cli("enroll", "web", *flags, "--apply")
    assert (run.code, fix in run.err, web.tags, hooks_of(web)) == (2, True, {}, {})


def test_a_denied_hook_takes_the_tags_back(sandbox, cli, web):
    web.tag(roles="old")
    sandbox.aws.intercept("autoscaling:PutLifecycleHook", faults.aws_error("AccessDenied"))
    assert (cli("enroll", "web", *ASK, "--apply").code, web.tags) == (2, {"node-labeler:roles": "old"})


@pytest.mark.parametrize("ours_is_done", [False, True])
def test_unenroll_abandons_nothing_even_if_it_launches_meanwhile(sandbox, cli, gpu, hooks_of, ours_is_done):
    gpu.hook("theirs")
    gpu.tag({"team": "ml"})
    early, pooled, late = gpu.launch(), gpu.launch(into_pool=True), []
    for each in (early, pooled) if ours_is_done else ():
        sandbox.aws.client("autoscaling").complete_lifecycle_action(
            AutoScalingGroupName="gpu",
            LifecycleHookName=HOOK,
            InstanceId=each.id,
            LifecycleActionResult="CONTINUE",
        )
    sandbox.aws.intercept("autoscaling:Complete*", faults.first(lambda: late.append(gpu.launch())), times=1)
    assert cli("unenroll", "gpu", "--apply").code == 0
    assert (gpu.tags, list(hooks_of(gpu))) == ({"team": "ml"}, ["theirs"])
    assert [each.state for each in (early, pooled, *late)] == [
        "Pending:Wait",
        "Warmed:Pending:Wait",
        "Pending:Wait",
    ]


def test_unenroll_can_keep_the_tags(cli, gpu, hooks_of):
    instance, tags = gpu.launch(), gpu.tags
    cli("unenroll", "gpu", "--apply", "--keep-tags")
    assert (instance.state, hooks_of(gpu), gpu.tags) == ("InService", {}, tags)


def as_mime(text):
    return MIMEMultipart(_subparts=[MIMEText(text, "x-shellscript", "utf-8")]).as_bytes()


@pytest.mark.parametrize("pack", [str.encode, as_mime, lambda text: gzip.compress(as_mime(text))])
def test_unenroll_refuses_while_the_launch_template_registers_the_gate(sandbox, cli, hooks_of, pack):
    flag = f"kubelet --register-with-taints={GATE_TAINT}"
    gated = sandbox.group("gated", user_data=pack(f"#!/bin/sh\n{flag}\n"), roles="gpu")
    sandbox.group("commented", user_data=pack(f"#!/bin/sh\n# {flag}\n"), roles="gpu")

    run = cli("unenroll", "gated", "--apply")
    assert (run.code, list(hooks_of(gated)), bool(gated.tags)) == (1, [HOOK], True)
    assert f"launch template {gated.template_name}, version 1" in run.err
    assert cli("unenroll", "commented", "--apply").code == 0
