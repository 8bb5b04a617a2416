import json
import time

import pytest

from node_labeler_assets import ROOT
from node_labeler_cli.doctor.run import CHECKS
from node_labeler_sandbox import faults
from node_labeler_sandbox.account import FUNCTION_KEY
from node_labeler_sandbox.cluster import GATE_TAINT
from node_labeler_sandbox.functions import ProcessFunction


@pytest.fixture
def stack(sandbox, gpu, launch):
    """A healthy installation."""
    instance = gpu.launch()
    instance.register()
    launch(instance.event)
    deployed = sandbox.deploy()
    deployed.launch_function = lambda: sandbox.function("launch")
    return deployed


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
    assert all(
        call.action.partition(":")[2].startswith(("Describe", "Get", "Invoke")) for call in sandbox.aws.calls
    )


def test_a_missing_stack_is_named_with_the_relaunch_loop_it_causes(sandbox, diagnose):
    sandbox.stacks.deployed = None
    found = diagnose()
    assert "sam deploy" in found["stack"]
    assert "relaunch loop" in found["hooks"]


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
        ({"default": "CONTINUE"}, "unlabelled"),
    ],
)
def test_a_wrong_hook(gpu, diagnose, hook, cause):
    gpu.hook(**hook)
    assert cause in only(diagnose(), "hooks")


def test_a_tagged_group_without_a_hook_unless_it_should_have_none(sandbox, diagnose):
    sandbox.group("theirs", hooked=False, roles="!").hook("node-labeler-other")
    sandbox.group("control-plane", hooked=False, labels="a=b")
    assert diagnose() == {}
    sandbox.group("web", hooked=False, roles="web")
    assert "enroll web --cluster sandbox" in only(diagnose(), "unhooked")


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
    assert "TrustInstanceTags=false" in only(diagnose(), "node-roles")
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


def test_a_check_that_is_denied_is_not_passed(sandbox, cli, stack):
    sandbox.aws.intercept("lambda:GetAccountSettings", faults.aws_error("AccessDeniedException", status=403))
    run = cli("doctor")
    assert (run.code, "Allow lambda:GetAccountSettings" in run.err) == (2, True)
