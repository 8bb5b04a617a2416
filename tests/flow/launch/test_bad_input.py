import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.account import HOOK


@pytest.fixture
def instance(gpu):
    """Whatever the test does, its Node must not change and it must not enter service."""
    instance = gpu.launch()
    before = instance.register(gated=True)
    yield instance
    assert (instance.node, instance.state) == (before, "Pending:Wait")


@pytest.mark.parametrize(
    ("tags", "fix"), [({"labels": "good=1 bad!=2"}, "item 'bad!=2'"), ({"roles": "master"}, "AllowProtected")]
)
def test_a_wrong_tag(gpu, instance, launch, tags, fix):
    gpu.tag(**tags)
    response = launch(instance.event, WaitSeconds=840)
    assert response.reason == "InvalidTags"
    assert fix in response.message


@pytest.mark.parametrize("event", [None, [], "text", {}, {"source": "aws.autoscaling"}])
def test_something_that_is_no_event(instance, launch, event):
    assert launch(event).reason == "InvalidEvent"


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("EC2InstanceId", None),
        ("EC2InstanceId", "i-*"),
        ("AutoScalingGroupName", 7),
        ("LifecycleHookName", ""),
        ("LifecycleActionToken", "short"),
    ],
)
def test_a_malformed_event(sandbox, instance, launch, field, value):
    response = launch(instance.event | {"detail": instance.event["detail"] | {field: value}})
    assert (response.reason, sandbox.aws.calls) == ("InvalidEvent", [])
    assert field in response.message


def test_a_foreign_event(sandbox, instance, launch):
    assert launch(instance.event | {"source": "aws.s3"}).reason == "Ignored"
    assert launch(instance.event, HookName="another").reason == "Ignored"
    assert sandbox.aws.calls == []


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("ClusterName", ""),
        ("WaitSeconds", "841"),
        ("WaitSeconds", "soon"),
        ("DryRun", "yes"),
        ("NodeIdentity", "ip"),
        ("AllowProtected", "a=b"),
    ],
)
def test_a_missing_or_wrong_setting(instance, launch, parameter, value):
    response = launch(instance.event, **{parameter: value})
    assert response.reason == "Misconfigured"
    assert f"stack parameter {parameter}" in response.message


def test_a_cluster_that_does_not_exist(instance, launch):
    response = launch(instance.event, ClusterName="typo", HookName=HOOK)
    assert response.reason == "Misconfigured"
    assert "no EKS cluster typo" in response.message


def test_a_patch_that_rbac_denies(sandbox, instance, launch):
    with sandbox.without_right("patch"):
        response = launch(instance.event)
    assert response.reason == "Forbidden"
    assert "cannot patch resource" in response.message
    assert "manifests/rbac.yaml" in response.message


@pytest.mark.parametrize(
    "action", ["ec2:DescribeInstances", "autoscaling:DescribeAutoScalingGroups", "eks:DescribeCluster"]
)
def test_a_denied_aws_call(sandbox, instance, launch, action):
    sandbox.aws.intercept(action, faults.aws_error("AccessDenied", status=403))
    response = launch(instance.event)
    assert (response.reason, sandbox.aws.count(action)) == ("AwsError", 1)
    assert f"Allow {action}" in response.message


def test_a_node_that_never_stops_changing(sandbox, instance, launch, quick_retries):
    sandbox.proxy().intercept("patch nodes", faults.kube_status(409))
    assert "keeps changing" in launch(instance.event).message
