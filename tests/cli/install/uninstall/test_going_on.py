"""Wherever `uninstall` stops, it has terminated nothing, and a second run finishes."""

import pytest

from node_labeler_cli.install.uninstall.model import RemovalStep
from node_labeler_cli.install.uninstall.steps import Remover
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.account import HOOK
from node_labeler_cli.sandbox.cloud import query_reply
from node_labeler_cli.sandbox.server import HttpReply

IN_VPC = {"SubnetIds": "subnet-0a1b", "SecurityGroupIds": "sg-0a1b"}
AWS_DENIAL = faults.aws_error("AccessDenied", status=403)


def s3_denial(*_):
    return HttpReply(403, b"<Error><Code>AccessDenied</Code><Message>Denied</Message></Error>")


def refuse_once(boundary, pattern, refusal, *, after=0, when=lambda call: True):
    matched = []

    def interceptor(call, forward):
        if not when(call):
            return forward()
        matched.append(call)
        return refusal(call, forward) if len(matched) == after + 1 else forward()

    boundary.intercept(pattern, interceptor)


@pytest.mark.parametrize(
    ("step", "pattern", "after"),
    [
        ("Delete the admission policy", "delete node-labeler-gate", 1),
        ("Remove the hooks", "autoscaling:PutLifecycleHook", 0),
        ("Remove the hooks", "autoscaling:CompleteLifecycleAction", 0),
        ("Remove the hooks", "autoscaling:DeleteLifecycleHook", 0),
        ("Delete the RBAC", "delete node-labeler", 2),
        ("Lift the gates", "patch nodes", 0),
        ("Delete the tags", "autoscaling:DeleteTags", 0),
        ("Delete the tags", "eks:UntagResource", 0),
        ("Delete the labeler's records on Nodes", "patch nodes", 2),
        ("Delete the stack", "cloudformation:DeleteStack", 0),
        ("Delete the packages", "s3:*", 1),
        ("Delete the packages", "s3:*", 2),
    ],
)
def test_a_second_run_finishes_after_a_refused_call(
    sandbox, scene, uninstall, gpu, waiting, step, pattern, after
):
    sandbox.tag_cluster(roles="worker")
    if pattern.startswith("s3:"):
        refuse_once(
            sandbox.aws, pattern, s3_denial, after=after, when=lambda call: call.request.method == "DELETE"
        )
    elif ":" in pattern:
        refuse_once(sandbox.aws, pattern, AWS_DENIAL, after=after)
    else:
        refuse_once(sandbox.proxy(), pattern, faults.kube_status(403), after=after)

    failed = uninstall("--yes", "--purge")
    assert (failed.code, f"Stopped at: {step}." in failed.err) == (2, True), failed.err
    assert waiting.state in {"Pending:Wait", "InService"}

    assert (uninstall("--yes", "--purge").code, scene.left(), waiting.state) == (0, set(), "InService")
    assert (gpu.tags, sandbox.aws.eks.tags) == ({}, {})
    assert [node.name for node in sandbox.cluster.nodes() if node.markers] == []


def test_off_eks_a_second_run_deletes_the_secret_although_the_stack_is_gone(sandbox, scene, uninstall):
    flags = scene.deploy_off_eks()
    sandbox.aws.intercept("secretsmanager:DeleteSecret", AWS_DENIAL, times=1)
    assert (uninstall("--yes", *flags).code, scene.left()) == (2, {"secret"})
    assert (uninstall("--yes", *flags).code, scene.left()) == (0, set())


def test_ctrl_c_at_each_step_in_turn_still_ends_with_nothing_left(
    sandbox, scene, uninstall, waiting, monkeypatch
):
    flags = scene.deploy_off_eks(**IN_VPC)
    delete_interface = scene.add_interface()
    interrupted = []
    take = Remover.take

    def take_or_interrupt(remover, step, report):
        if step not in interrupted:
            interrupted.append(step)
            raise KeyboardInterrupt
        if step is RemovalStep.NETWORK_INTERFACES:
            delete_interface()
        take(remover, step, report)

    monkeypatch.setattr(Remover, "take", take_or_interrupt)
    for _ in RemovalStep:
        run = uninstall("--yes", "--purge", *flags)
        assert (run.code, "run the command again" in run.err) == (130, True)
    assert interrupted == list(RemovalStep)
    assert (uninstall("--yes", "--purge", *flags).code, scene.left(), waiting.state) == (
        0,
        set(),
        "InService",
    )


def test_what_a_stack_deleted_by_hand_left_behind_is_removed(sandbox, scene, uninstall, waiting):
    sandbox.stacks.deployed = None
    assert (uninstall("--yes").code, scene.left(), waiting.state) == (0, set(), "InService")


def test_a_group_that_stops_the_run_leaves_no_other_hook_on_abandon(sandbox, uninstall, hooks_of):
    groups = [sandbox.group(name) for name in ("first", "second")]
    for group in groups:
        group.hook(default="ABANDON")
    sandbox.aws.intercept("autoscaling:DeleteLifecycleHook", AWS_DENIAL)
    assert uninstall("--yes").code == 2
    assert [hooks_of(group)[HOOK][1] for group in groups] == ["CONTINUE", "CONTINUE"]


def after_looks(boundary, pattern, looks, action):
    refuse_once(boundary, pattern, faults.first(action), after=looks)


def test_it_waits_for_a_running_deploy_and_then_for_the_deletion(sandbox, scene, uninstall):
    stack = sandbox.deploy()
    stack.status = "UPDATE_IN_PROGRESS"
    statuses = []

    def begin_deletion(call, _):
        statuses.append(stack.status)
        stack.status = "DELETE_IN_PROGRESS"
        after_looks(sandbox.aws, describe, 3, lambda: setattr(sandbox.stacks, "deployed", None))
        return query_reply(call, "")

    describe = "cloudformation:DescribeStacks"
    after_looks(sandbox.aws, describe, 5, lambda: setattr(stack, "status", "UPDATE_COMPLETE"))
    sandbox.aws.intercept("cloudformation:DeleteStack", begin_deletion)
    run = uninstall("--yes")
    assert (run.code, statuses, scene.left()) == (0, ["UPDATE_COMPLETE"], set())
    assert run.err.count("The stack is DELETE_IN_PROGRESS") == 1


def test_a_failed_deletion_shows_cloudformations_reason_and_is_tried_again(sandbox, scene, uninstall):
    stack = sandbox.deploy()
    scene.add_bucket("sandbox/layer.zip")

    def fail(call, _):
        stack.status = "DELETE_FAILED"
        return query_reply(call, "")

    events = ""
    for resource, reason in [(HOOK, "These failed: Role."), ("Role", "Detach all policies first.")]:
        events += (
            f"<member><LogicalResourceId>{resource}</LogicalResourceId><ResourceStatus>DELETE_FAILED"
            f"</ResourceStatus><ResourceStatusReason>{reason}</ResourceStatusReason></member>"
        )
    sandbox.aws.intercept("cloudformation:DeleteStack", fail, times=1)
    sandbox.aws.intercept(
        "cloudformation:DescribeStackEvents",
        lambda call, _: query_reply(call, f"<StackEvents>{events}</StackEvents>"),
    )
    run = uninstall("--yes")
    assert (run.code, scene.left()) == (2, {"stack", "bucket"})
    assert "is DELETE_FAILED: Role: Detach all policies first." in run.err
    assert (uninstall("--yes").code, scene.left()) == (0, set())


def test_in_a_vpc_it_waits_for_its_own_network_interfaces(sandbox, scene, uninstall):
    sandbox.deploy(**IN_VPC)
    scene.add_interface(stack=f"{HOOK}-2")
    describe = "ec2:DescribeNetworkInterfaces"
    after_looks(sandbox.aws, describe, 3, scene.add_interface("LaunchFunction"))
    after_looks(sandbox.aws, describe, 5, scene.add_interface("SweepFunction"))
    run = uninstall("--yes")
    assert (run.code, sandbox.aws.count(describe)) == (0, 6)
    assert "has 2 network interfaces Lambda still has 1 network interface" in run.err


def test_an_interface_that_stays_is_named_and_a_second_run_waits_again(
    sandbox, scene, uninstall, monkeypatch
):
    monkeypatch.setattr("node_labeler_cli.install.uninstall.stack.INTERFACE_LOOKS", 2)
    sandbox.deploy(**IN_VPC)
    delete_interface = scene.add_interface()
    for _ in range(2):
        run = uninstall("--yes")
        assert (run.code, scene.left(), "Lambda has not deleted eni-" in run.err) == (2, set(), True)
    delete_interface()
    assert uninstall("--yes").code == 0


def test_in_a_vpc_nothing_goes_without_the_right_that_cloudformation_needs_to_wait(sandbox, scene, uninstall):
    sandbox.deploy(**IN_VPC)
    sandbox.aws.intercept("ec2:DescribeNetworkInterfaces", faults.aws_error("UnauthorizedOperation"))
    run = uninstall("--yes")
    assert (run.code, scene.writes(), "Allow ec2:DescribeNetworkInterfaces" in run.err) == (2, [], True)
