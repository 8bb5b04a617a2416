import json
import shlex
import time
from base64 import urlsafe_b64decode
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from node_labeler.own_keys import PAUSE
from node_labeler_cli.assets import ROOT
from node_labeler_cli.doctor.checklist import CHECKS
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.account import FUNCTION_KEY
from node_labeler_cli.sandbox.cluster import GATE_TAINT
from node_labeler_cli.sandbox.control_plane import kubeconfig
from node_labeler_cli.sandbox.fleet import IMAGE
from node_labeler_cli.sandbox.functions import ProcessFunction


@pytest.fixture
def diagnose(cli, stack):
    def run():
        """The text of each check that did not pass."""
        result = cli("doctor", "--format", "json")
        checks = result.json["checks"]
        assert (result.code == 1) == any(check["status"] == "fail" for check in checks)
        return {
            check["check"]: json.dumps(check) for check in checks if check["status"] not in {"ok", "skip"}
        }

    return run


def only(found, check):
    assert list(found) == [check]
    return found[check]


def test_a_healthy_installation_passes_every_check_and_nothing_is_written(sandbox, cluster, cli, stack):
    cluster.clear_audit()
    sandbox.aws.calls.clear()
    run = cli("doctor")
    assert (run.code, [line.split()[0] for line in run.out.splitlines()]) == (0, ["ok"] * len(CHECKS))
    assert set(cluster.audit()) == {"create selfsubjectaccessreviews"}
    assert {each.split()[0] for each in cluster.operator_audit()} - {"get"} == {"list"}
    assert sandbox.aws.calls
    assert all(
        call.action.partition(":")[2].startswith(("Describe", "Get", "GET ", "Invoke", "List"))
        for call in sandbox.aws.calls
    )


def test_a_missing_stack_is_named_with_the_relaunch_loop_it_causes(sandbox, gpu, diagnose):
    sandbox.stacks.deployed = None
    assert "hooks" not in diagnose()
    gpu.hook(default="ABANDON")
    found = diagnose()
    assert "node-labeler install --cluster sandbox" in found["stack"]
    assert "each new instance is terminated" in found["hooks"]


def test_a_stack_with_no_version_output_is_the_first_release(stack, diagnose):
    stack.version = None
    found = diagnose()
    assert {name: json.loads(check)["status"] for name, check in found.items()} == {
        "version": "warn",
        "instance-rule": "warn",
        "brake": "warn",
        "cluster-tags": "warn",
    }
    assert "the stack node-labeler-sandbox is 0.1.0" in found["version"]


def test_a_failed_stack(stack, diagnose):
    stack.status = "UPDATE_ROLLBACK_FAILED"
    assert "UPDATE_ROLLBACK_FAILED" in only(diagnose(), "stack")


def test_a_config_map_cluster(sandbox, stack, diagnose):
    sandbox.aws.eks.access_config = {"authenticationMode": "CONFIG_MAP"}
    assert "API_AND_CONFIG_MAP" in only(diagnose(), "access-entry")
    stack.parameters["CreateAccessEntry"] = "false"
    assert diagnose() == {}


@pytest.mark.parametrize(
    ("groups", "fix"), [(None, "create-access-entry"), (["other"], "update-access-entry")]
)
def test_a_missing_or_wrong_access_entry(stack, diagnose, groups, fix):
    stack.access_entry_groups = groups
    assert fix in only(diagnose(), "access-entry")


@pytest.mark.usefixtures("new_tokens")
def test_a_role_that_the_cluster_no_longer_knows(sandbox, diagnose):
    del sandbox.plane.authenticator.access_entries[FUNCTION_KEY]
    time.sleep(1)  # So that the token is not one that the API server remembers.
    assert "made again" in only(diagnose(), "probe")


def test_a_right_that_the_function_lacks(sandbox, diagnose):
    with sandbox.without_right("watch"):
        assert "may not watch nodes" in only(diagnose(), "probe")


def test_a_cluster_that_the_operator_reaches_but_the_function_does_not(sandbox, cli, stack, quick_retries):
    sandbox.proxy().intercept("*", faults.cut)
    run = cli("doctor", "--context", "sandbox")
    assert (run.code, run.out.count("FAIL")) == (1, 1)
    assert "ClusterUnreachable" in run.out


def test_a_function_that_crashes(sandbox, stack, diagnose):
    stack.launch_function = lambda: sandbox.host(ProcessFunction("launch", ROOT / "events", {}))
    assert "crashed" in only(diagnose(), "probe")


def test_a_low_concurrency_quota(sandbox, stack, diagnose):
    sandbox.stacks.concurrency_quota = 10
    assert "BatchLaunches=true" in only(diagnose(), "concurrency")
    stack.parameters["BatchLaunches"] = "true"
    assert diagnose() == {}


@pytest.mark.parametrize(
    ("hook", "cause"),
    [
        ({"name": "node-labeler"}, "answers only"),
        ({"timeout": 60}, "after 60 s"),
        ({"default": "ABANDON"}, "down or deleted, each new instance is terminated"),
    ],
)
def test_a_wrong_hook(gpu, diagnose, hook, cause):
    gpu.hook(**hook)
    assert cause in only(diagnose(), "hooks")


@pytest.mark.parametrize("hook", [{"timeout": 60}, {"default": "ABANDON"}])
def test_the_command_for_a_wrong_hook_mends_it(gpu, cli, diagnose, hook):
    gpu.hook(**hook)
    (problem,) = json.loads(only(diagnose(), "hooks"))["problems"]
    cli(*shlex.split(problem["fix"].partition("node-labeler ")[2]), "--apply")
    assert diagnose() == {}


def test_a_hook_that_abandons_is_only_a_warning_while_the_stack_works(gpu, diagnose):
    gpu.hook(default="ABANDON")
    assert status(diagnose(), "hooks") == "warn"


def test_tags_without_a_hook_pass_with_a_word_on_what_a_hook_would_add(sandbox, cli, diagnose):
    sandbox.group("theirs", hooked=False, roles="!").hook("node-labeler-other")
    sandbox.group("control-plane", hooked=False, labels="a=b")
    sandbox.group("web", hooked=False, roles="web")
    assert diagnose() == {}
    told = cli("doctor").text
    assert all(each in told for each in ("web has no hook", "out of service", "enroll web --cluster sandbox"))


@pytest.mark.parametrize("columns", [40, 70])
def test_a_command_is_never_wrapped(sandbox, cli, stack, columns):
    name = "it's a group.  With spaces, and more"
    sandbox.group(name, roles="web").hook(timeout=60)
    command = f"node-labeler enroll {shlex.quote(name)} --cluster sandbox --default-result CONTINUE"
    assert any(row.endswith(command) for row in cli("doctor", columns=columns).out.splitlines())


def test_a_disabled_schedule_is_named(stack, diagnose):
    stack.rules["SweepFunctionEachMinute"].enabled = False
    assert "enable-rule --name node-labeler-sandbox-SweepFunctionEachMinute-" in only(diagnose(), "schedule")


@pytest.mark.parametrize("right", ["cloudformation:DescribeStackResource", "events:DescribeRule"])
def test_without_its_rights_the_schedule_is_skipped(sandbox, cli, stack, right):
    stack.rules["SweepFunctionEachMinute"].enabled = False
    sandbox.aws.intercept(right, faults.aws_error("AccessDenied", status=403))
    run = cli("doctor")
    assert (run.code, f"Allow {right}" in run.text.partition("skip The sweep's schedule")[2]) == (0, True)


@pytest.mark.parametrize(("days", "warned"), [(13, True), (15, False)])
def test_credentials_that_expire_within_two_weeks_are_a_warning(sandbox, cluster, cli, stack, days, warned):
    cluster.kubectl("create", "serviceaccount", f"for-{days}")
    token = cluster.kubectl("create", "token", f"for-{days}", f"--duration={days * 24}h").strip()
    plane = sandbox.plane
    parameters = sandbox.off_eks(kubeconfig(plane.url, plane.authority.certificate, {"token": token}))
    stack.parameters |= parameters
    stack.launch_function = lambda: sandbox.function("launch", **parameters)
    (probe,) = (each for each in cli("doctor", "--format", "json").json["checks"] if each["check"] == "probe")
    end = datetime.fromtimestamp(json.loads(urlsafe_b64decode(token.split(".")[1] + "=="))["exp"], UTC)
    warnings = [each["cause"] for each in probe["problems"] if not each["serious"]]
    assert [f"expire on {end:%Y-%m-%d}" in each for each in warnings] == [True] * warned


@pytest.mark.parametrize(
    ("tags", "fix"),
    [({"node-labeler:taints": "a"}, "has no effect"), ({"node-labeler/roles": "a"}, "did you mean")],
)
def test_a_wrong_tag_even_on_an_empty_group(sandbox, diagnose, tags, fix):
    sandbox.group("empty", tags, labels="a=b")
    assert fix in only(diagnose(), "tags")


def test_a_node_role_that_can_write_tags(sandbox, gpu, stack, diagnose, sweep):
    iam = sandbox.aws.client("iam")
    iam.create_role(RoleName="nodes", AssumeRolePolicyDocument="{}")
    iam.create_instance_profile(InstanceProfileName="profile")
    iam.add_role_to_instance_profile(InstanceProfileName="profile", RoleName="nodes")
    gpu.launch(profile="profile").register()
    sweep()

    def allow(action, resource):
        policy = {
            "Version": "2012-10-17",
            "Statement": [{"Effect": "Allow", "Action": action, "Resource": resource}],
        }
        iam.put_role_policy(RoleName="nodes", PolicyName="p", PolicyDocument=json.dumps(policy))

    allow("ec2:CreateTags", "arn:aws:ec2:*:*:network-interface/*")
    assert diagnose() == {}
    allow("ec2:CreateTags", "*")
    found = diagnose()
    assert (status(found, "node-roles"), "--set TrustInstanceTags=false" in found["node-roles"]) == (
        "warn",
        True,
    )
    stack.parameters["TrustInstanceTags"] = "false"
    assert diagnose() == {}
    allow("autoscaling:*", "*")
    assert "autoscaling:CreateOrUpdateTags" in only(diagnose(), "node-roles")


def test_a_gated_node(sandbox, cluster, diagnose):
    cluster.register("stray", taints=[GATE_TAINT])
    assert diagnose() == {}
    sandbox.clock.advance(minutes=6)
    assert "kubectl taint node stray" in only(diagnose(), "gated")


def test_a_held_instance_is_named_with_its_reason(gpu, diagnose):
    instance = gpu.launch()
    instance.register("custom-name")
    assert f"{instance.id} in gpu: held, IdentityMismatch" in only(diagnose(), "held")


def test_an_instance_whose_node_never_appears(sandbox, gpu, diagnose):
    instance = gpu.launch()
    sandbox.clock.advance(minutes=6)
    assert instance.id in only(diagnose(), "unmatched")


def test_a_role_label_in_the_launch_template_is_found_and_its_tag_given(sandbox, diagnose, launch, shell):
    script = (
        b"#!/bin/sh\n/etc/eks/bootstrap.sh c --kubelet-extra-args --node-labels=node-role.kubernetes.io/web\n"
    )
    group = sandbox.group("web", user_data=script)
    assert launch(group.launch().event).reason == "NodeNotFound"

    (problem,) = json.loads(only(diagnose(), "unmatched"))["problems"]
    assert f"{group.template_name}, version 1 has node-role.kubernetes.io/web on line 2" in problem["cause"]
    shell(problem["fix"].partition(": ")[2])
    assert group.tags == {"node-labeler:roles": "web"}


@pytest.mark.parametrize("kind", ["template", "configuration"])
def test_a_reader_passes_and_is_told_that_user_data_was_not_checked(sandbox, cli, stack, kind):
    sandbox.group("web", {"kubernetes.io/cluster/sandbox": "owned"}, roles="web")
    if kind == "configuration":
        autoscaling = sandbox.aws.client("autoscaling")
        autoscaling.create_launch_configuration(
            LaunchConfigurationName="old", ImageId=IMAGE, InstanceType="m5.large"
        )
        autoscaling.update_auto_scaling_group(AutoScalingGroupName="web", LaunchConfigurationName="old")
    sandbox.aws.intercept("ec2:DescribeLaunchTemplateVersions", faults.aws_error("UnauthorizedOperation"))
    sandbox.aws.intercept("autoscaling:DescribeLaunchConfigurations", faults.aws_error("AccessDenied"))
    run = cli("doctor")
    assert (run.code, "User data was not searched" in run.text) == (0, True)
    assert cli("plan").code == 0


def test_a_check_that_is_denied_is_not_passed(sandbox, cli, stack):
    sandbox.aws.intercept("lambda:GetAccountSettings", faults.aws_error("AccessDeniedException", status=403))
    run = cli("doctor")
    assert (run.code, "Allow lambda:GetAccountSettings" in run.err) == (2, True)


def status(found, check):
    return json.loads(only(found, check))["status"]


@pytest.mark.parametrize("swept", [True, False])
def test_an_instance_is_held_when_the_function_lacks_patch_though_the_operator_has_it(
    sandbox, gpu, diagnose, sweep, swept
):
    instance = gpu.launch()
    instance.register()
    with sandbox.without_right("patch"):
        if swept:
            sweep()
        found = diagnose()
    assert (
        f"{instance.id} in gpu: {'held, Forbidden' if swept else 'waiting for the function'}" in found["held"]
    )


def test_a_write_that_admission_spoils_is_blocked_until_it_goes_through(sandbox, gpu, diagnose, sweep):
    gpu.tag(labels="team=ml")
    with sandbox.webhook(drop_labels=["team"]):
        sweep()
        assert "Rejected" in only(diagnose(), "blocked")
    sweep()
    assert diagnose() == {}


def test_a_loss_is_blocked_until_it_is_approved(gpu, diagnose):
    gpu.tag(roles="batch")
    assert "NeedsApproval" in only(diagnose(), "blocked")
    gpu.tag(approve="until:2999-01-01 gpu")
    assert diagnose() == {}


def test_no_brake_is_only_a_warning(stack, diagnose):
    stack.parameters["MaxRemovals"] = "unlimited"
    found = diagnose()
    assert (status(found, "brake"), "MaxRemovals=0" in only(found, "brake")) == ("warn", True)


@pytest.mark.parametrize(("limit", "warned"), [("", True), ("5", True), ("0", False)])
def test_an_empty_limit_or_a_number_is_a_warning_only_on_an_old_stack(stack, diagnose, limit, warned):
    stack.parameters["MaxRemovals"] = limit
    assert diagnose() == {}
    stack.version = "0.3.0"
    assert ("brake" in diagnose()) == warned


@pytest.mark.parametrize("day", ["2020-01-01", "2999-01-01"])
def test_an_approval_with_no_date_is_a_warning_and_one_with_a_date_may_be_forgotten(sandbox, diagnose, day):
    empty = sandbox.group("empty", roles="web", approve="old")
    found = diagnose()
    assert (status(found, "tags"), "until:" in found["tags"]) == ("warn", True)
    empty.tag(approve=f"until:{day} old")
    assert diagnose() == {}


def test_an_approval_with_a_malformed_date_is_a_warning(gpu, diagnose):
    gpu.tag(approve="old until:2027-13-01")
    found = diagnose()
    assert (status(found, "tags"), "until:YYYY-MM-DD" in only(found, "tags")) == ("warn", True)


def test_a_near_miss_is_a_warning_unless_a_node_would_lose_a_key(gpu, diagnose):
    gpu.tag({"node-labeller:taints": "dedicated=gpu:NoSchedule"})
    assert status(diagnose(), "tags") == "warn"
    gpu.untag("node-labeler:taints")
    assert {json.loads(diagnose()[check])["status"] for check in ("tags", "blocked")} == {"fail"}


def test_a_paused_node_is_listed(cluster, diagnose):
    (node,) = cluster.nodes()
    cluster.label(node.name, {PAUSE: "paused"})
    found = diagnose()
    assert (status(found, "paused"), node.name in found["paused"]) == ("warn", True)


def test_node_template_copies_that_did_not_follow_the_roles_are_a_warning(gpu, diagnose):
    gpu.tag({"k8s.io/cluster-autoscaler/node-template/label/node-role.kubernetes.io/old": ""})
    found = diagnose()
    assert (status(found, "tags"), "no longer agree" in found["tags"]) == ("warn", True)


def test_two_stacks_that_serve_one_cluster_are_both_named(sandbox, stack, diagnose):
    twin = replace(stack, name="second", parameters=stack.parameters | {"ClusterName": "other"})
    sandbox.stacks.others.append(twin)
    assert diagnose() == {}
    twin.parameters |= {"ClusterName": "sandbox", "TrustInstanceTags": "false"}
    found = diagnose()
    assert status(found, "one-stack") == "fail"
    assert "node-labeler-sandbox and second" in found["one-stack"]
    assert "TrustInstanceTags" in found["one-stack"]


def test_a_firing_alarm_fails_doctor_and_plan_unless_it_is_another_stacks(sandbox, cli, diagnose):
    sandbox.stacks.set_alarm("HeldAlarm", "OK")
    sandbox.stacks.set_alarm("SweepAlarm", "ALARM", stack="node-labeler-sandbox-2")
    assert (diagnose(), cli("plan").code) == ({}, 0)
    sandbox.stacks.set_alarm("ErrorsAlarm", "ALARM", "Read the log.")
    assert "ErrorsAlarm is firing. Read the log." in only(diagnose(), "alarms")
    run = cli("plan")
    assert (run.code, "ErrorsAlarm is firing Read the log." in run.text) == (1, True)


def test_rights_that_the_release_did_not_need_only_warn(sandbox, cli, diagnose):
    def deny_listing(call, forward):
        return (
            forward()
            if "StackName" in call.params
            else faults.aws_error_reply(call, "AccessDenied", "no", 403)
        )

    sandbox.aws.intercept("cloudformation:DescribeStacks", deny_listing)
    sandbox.aws.intercept("*:DescribeAlarms", faults.aws_error("AccessDenied", status=403))
    assert {name: json.loads(check)["status"] for name, check in diagnose().items()} == {
        "one-stack": "warn",
        "alarms": "warn",
    }
    run = cli("plan")
    assert (run.code, "Allow cloudwatch:DescribeAlarms" in run.err) == (0, True)


def test_doctor_reads_the_nodes_the_groups_and_the_clusters_tags_once(sandbox, cluster, cli, stack):
    # The probe is left out, since the function's own calls would be counted with the command's.
    sandbox.aws.intercept("lambda:Invoke*", faults.aws_error("AccessDeniedException", status=403))
    sandbox.tag_cluster({"node-labeler:roles:all": "worker"})
    sandbox.group("empty", {"k8s.io/cluster-autoscaler/sandbox": "owned"}, roles="batch")
    sandbox.aws.calls.clear()
    cli("plan")
    # One read of the cluster describes it for its address as well as for its tags.
    in_one_read = sandbox.aws.count("eks:DescribeCluster")

    cluster.clear_audit()
    sandbox.aws.calls.clear()
    run = cli("doctor")
    assert "the Nodes of empty get" in run.text
    assert "node-role.kubernetes.io/worker" in run.text
    assert cluster.operator_audit().count("list nodes") == 1
    assert sandbox.aws.count("autoscaling:DescribeAutoScalingGroups") == 1
    assert sandbox.aws.count("eks:DescribeCluster") == in_one_read


def test_a_group_that_scales_from_zero_is_checked_off_eks_too(sandbox, cli):
    sandbox.deploy(**sandbox.off_eks())
    sandbox.aws.intercept("lambda:Invoke*", faults.aws_error("AccessDeniedException", status=403))
    sandbox.group("empty", {"k8s.io/cluster-autoscaler/sandbox": "owned"}, roles="batch")
    assert "the Nodes of empty get node-role.kubernetes.io/batch" in cli("doctor").text
