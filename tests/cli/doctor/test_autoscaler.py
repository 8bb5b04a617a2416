"""`doctor` finds what Cluster Autoscaler cannot know, and the command that it prints mends that."""

import shlex

import pytest

from node_labeler_cli.sandbox import faults
from spellings import CA

DISCOVERED = {"k8s.io/cluster-autoscaler/enabled": "true", "k8s.io/cluster-autoscaler/sandbox": "owned"}


@pytest.fixture(autouse=True)
def stack(sandbox, launch):
    launch({})  # The logger keeps the stream that it first meets, which must not be a command's.
    deployed = sandbox.deploy()
    deployed.launch_function = lambda: sandbox.function("launch")
    sandbox.tag_cluster(roles="@pool")
    return deployed


@pytest.fixture
def check(cli):
    def run(*flags):
        checks = cli("doctor", "--format", "json", *flags).json["checks"]
        return next(each for each in checks if each["check"] == "autoscaler")

    return run


@pytest.fixture
def mend(cli, check, shell):
    def run(*flags):
        """Run the one fix that `doctor` gives, see that the warning goes, and return the problem."""
        found = check(*flags)
        (problem,) = found["problems"]
        if enroll := problem["fix"].partition("Run node-labeler ")[2]:
            assert cli(*shlex.split(enroll)).code == 0
        else:
            shell(problem["fix"].partition(", run ")[2])
        assert (found["status"], check(*flags)["status"]) == ("warn", "ok")
        return problem

    return run


@pytest.mark.parametrize("name", ["web", "-it's  a group"])
@pytest.mark.parametrize("hooked", [False, True])
def test_an_empty_groups_role_is_mended_and_its_hook_left_alone(sandbox, mend, hooks_of, name, hooked):
    group = sandbox.group(name, DISCOVERED, hooked=False)
    if hooked:
        group.hook(default="CONTINUE")
    before = hooks_of(group)
    assert (("--no-hook" in mend()["fix"]), hooks_of(group)) == (not hooked, before)


def test_a_groups_own_role_and_its_node_groups_taint_are_named(sandbox, mend):
    managed = sandbox.node_group("batch", hooked=False)
    managed.tag(taints="a=b:NoSchedule")
    managed.group.tag(roles="own")
    assert "get node-role.kubernetes.io/own=, a=b:NoSchedule" in mend()["cause"]


@pytest.mark.parametrize("flag", ["--read-cluster-tags", "--no-read-cluster-tags"])
def test_the_command_reads_the_tags_that_doctor_was_told_to_read(sandbox, mend, flag):
    sandbox.stacks.deployed = None
    sandbox.group("web", DISCOVERED, hooked=False, taints="a:NoSchedule")
    assert flag in mend(flag)["fix"]


def test_no_warning_where_the_autoscaler_needs_no_tag(sandbox, check):
    sandbox.group("by-hand", roles="a")
    sandbox.group("elsewhere", {"k8s.io/cluster-autoscaler/enabled": "true", "eks:cluster-name": "b"})
    sandbox.group("only-labels", DISCOVERED, roles="", labels="a=b")
    sandbox.group("told", DISCOVERED | {f"{CA}label/node-role.kubernetes.io/told": "true"})
    sandbox.node_group("known", taints=["a=b:NoSchedule"], roles="").tag(taints="a=b:NoSchedule")
    sandbox.group("never-empty", DISCOVERED).launch()
    sandbox.aws.client("autoscaling").update_auto_scaling_group(AutoScalingGroupName="never-empty", MinSize=1)
    assert check()["problems"] == []


def test_where_a_copy_would_be_applied_the_tag_is_left_to_the_operator(sandbox, mend):
    sandbox.tag_cluster(autoscaler_tags="all")
    sandbox.group("web", DISCOVERED)
    assert "even after the tag that it copies is gone" in mend()["fix"]


@pytest.mark.parametrize("applied", [False, True])
def test_a_copy_that_outlived_its_tag_is_found_and_removed(sandbox, cli, mend, applied):
    group = sandbox.group("web", {"kubernetes.io/cluster/sandbox": "owned"} if applied else DISCOVERED)
    before = group.tags
    cli("enroll", "web", "--apply")
    sandbox.tag_cluster(roles="", autoscaler_tags="all" if applied else "")
    assert ("no tag gives that now" in mend()["cause"], group.tags) == (True, before)


def test_a_reader_is_warned_as_ever_and_told_that_launch_templates_were_not_checked(sandbox, check):
    sandbox.group("web", DISCOVERED, hooked=False)
    sandbox.aws.intercept("ec2:DescribeLaunchTemplateVersions", faults.aws_error("UnauthorizedOperation"))
    found = check()
    assert (found["status"], "launch templates were not checked" in found["why"]) == ("warn", True)
    assert "get node-role.kubernetes.io/web=" in found["problems"][0]["cause"]


def test_a_reader_is_not_told_that_the_copy_of_a_launch_templates_tag_is_left_over(sandbox, cli, check):
    sandbox.group("web", DISCOVERED, template_tags={"node-labeler:labels": "team=ml"})
    cli("enroll", "web", "--apply")
    sandbox.aws.intercept("ec2:DescribeLaunchTemplateVersions", faults.aws_error("UnauthorizedOperation"))
    assert check()["problems"] == []
