"""`install` and `uninstall` run with exactly the shipped rights, and use every one of them.

The statements whose Sid starts with "Stack" are for CloudFormation's own calls, which no test here makes.
They are held to the template's resource types.
"""

import json
import re
from urllib.parse import unquote

import pytest

from iam_policy import Policy
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.account import ACCOUNT, HOOK, REGION
from node_labeler_cli.sandbox.cloud import query_reply
from node_labeler_cli.sandbox.fleet import IMAGE
from node_labeler_cli.sandbox.stack import OUTPUTS
from stack_template import translated

KEY = "SHIPPEDINSTALLER"
PLACE = f"{REGION}:{ACCOUNT}"
FUNCTION = f"arn:aws:lambda:{PLACE}:function:{HOOK}-Name-1"
QUEUE = f"arn:aws:sqs:{PLACE}:{HOOK}-Name-1"
TOPIC = f"arn:aws:sns:{PLACE}:{HOOK}-Name-1"
S3_ACTIONS = {
    "GET ?tagging": "GetBucketTagging",
    "GET ?list-type": "ListBucket",
    "PUT ?": "CreateBucket",
    "PUT ?tagging": "PutBucketTagging",
    "PUT ?encryption": "PutEncryptionConfiguration",
    "PUT ?publicAccessBlock": "PutBucketPublicAccessBlock",
    "PUT key?": "PutObject",
    "DELETE ?": "DeleteBucket",
    "DELETE key?": "DeleteObject",
}
TO_MAKE_AND_DELETE = {
    "CloudWatch::Alarm": (f"arn:aws:cloudwatch:{PLACE}:alarm:{HOOK}-Name-1", "PutMetricAlarm DeleteAlarms"),
    "CloudWatch::Dashboard": (
        f"arn:aws:cloudwatch::{ACCOUNT}:dashboard/{HOOK}-{REGION}",
        "PutDashboard DeleteDashboards",
    ),
    "EKS::AccessEntry": (f"arn:aws:eks:{PLACE}:cluster/sandbox", "CreateAccessEntry DeleteAccessEntry"),
    "Events::Rule": (f"arn:aws:events:{PLACE}:rule/{HOOK}-Name-1", "PutRule PutTargets DeleteRule"),
    "IAM::Role": (
        f"arn:aws:iam::{ACCOUNT}:role/{HOOK}-Name-1",
        "CreateRole PutRolePolicy PassRole DeleteRole",
    ),
    "Lambda::EventInvokeConfig": (FUNCTION, "PutFunctionEventInvokeConfig DeleteFunctionEventInvokeConfig"),
    "Lambda::EventSourceMapping": ("*", "CreateEventSourceMapping DeleteEventSourceMapping"),
    "Lambda::Function": (FUNCTION, "CreateFunction UpdateFunctionCode DeleteFunction"),
    "Lambda::LayerVersion": (
        f"arn:aws:lambda:{PLACE}:layer:LabelerLayer:1",
        "PublishLayerVersion DeleteLayerVersion",
    ),
    "Lambda::Permission": (FUNCTION, "AddPermission RemovePermission"),
    "Logs::LogGroup": (f"arn:aws:logs:{PLACE}:log-group:{HOOK}-Name-1:*", "CreateLogGroup DeleteLogGroup"),
    "SNS::Topic": (TOPIC, "CreateTopic DeleteTopic"),
    "SNS::TopicPolicy": (TOPIC, "SetTopicAttributes"),
    "SQS::Queue": (QUEUE, "CreateQueue DeleteQueue"),
    "SQS::QueuePolicy": (QUEUE, "SetQueueAttributes"),
}
# CloudFormation reads a resource back, as for Fn::GetAtt. Each type's schema lists these for that.
TO_READ_BACK = {
    "Lambda::EventInvokeConfig": "GetFunctionEventInvokeConfig",
    "Lambda::Function": "GetFunction GetFunctionCodeSigningConfig GetFunctionRecursionConfig "
    "GetFunctionScalingConfig GetRuntimeManagementConfig",
    "Logs::LogGroup": "DescribeIndexPolicies DescribeLogGroups DescribeResourcePolicies "
    "GetDataProtectionPolicy ListTagsForResource",
    "SNS::Topic": "GetDataProtectionPolicy GetTopicAttributes ListSubscriptionsByTopic ListTagsForResource",
}


def needed(call):
    """Return the actions that IAM checks for a call, and the resource where the policy narrows it."""
    service, _, operation = call.action.partition(":")
    target = call.request.target
    if service == "sts":
        return set(), "*"
    if service == "s3":
        path, _, query = target.partition("?")
        kind = f"{call.request.method} {'key' if path.count('/') > 1 else ''}?{re.split('[=&]', query)[0]}"
        return {f"s3:{S3_ACTIONS[kind]}"}, f"arn:aws:s3:::{path[1:]}"
    if service == "lambda" and "/functions/" in target:
        actions = [operation] if operation in {"InvokeFunction", "GetPolicy"} else ["GetFunction", "ListTags"]
        name = unquote(target.split("/")[3])
        return {f"lambda:{each}" for each in actions}, f"arn:aws:lambda:{PLACE}:function:{name}"
    if service == "secretsmanager":
        body = json.loads(call.request.body)
        actions = {call.action, "secretsmanager:TagResource"} if "Tags" in body else {call.action}
        name = (body.get("SecretId") or body["Name"]).rpartition(":")[2]
        return actions, f"arn:aws:secretsmanager:{PLACE}:secret:{name}-a1B2c3"
    if service == "cloudformation":
        if "RoleARN" in call.params:
            return {"iam:PassRole"}, call.params["RoleARN"]
        if "StackName" not in call.params:
            return {call.action, "cloudformation:ListStacks"}, "*"
        return {call.action}, f"arn:aws:cloudformation:{PLACE}:stack/{call.params['StackName']}/1"
    return {call.action.replace("monitoring:", "cloudwatch:")}, "*"


class Installer:
    """Someone whose every AWS call is held to the policy, and who administers the cluster."""

    def __init__(self, sandbox, cli):
        self.policy, self.used, self.denied = Policy("installer"), set(), set()
        self.simulated = {}
        """What IAM's simulator says of an action, where that is not what the policy says."""
        self._cli = cli
        sandbox.plane.authenticator.access_entries[KEY] = "installer", ["system:masters"]
        sandbox.aws.client("iam").create_role(
            RoleName="installer", Path="/sso/", AssumeRolePolicyDocument="{}"
        )
        sandbox.aws.intercept("*", self._authorise)

    def __call__(self, *arguments):
        return self._cli(*arguments, "--yes", AWS_ACCESS_KEY_ID=KEY)

    def _authorise(self, call, forward):
        if KEY not in call.request.headers["authorization"]:
            return forward()
        actions, resource = needed(call)
        if lacking := {each for each in actions if self.policy.effects(each, resource) != {"Allow"}}:
            self.denied |= lacking
            return faults.aws_error_reply(call, "AccessDeniedException", "Not authorized", 403)
        self.used |= actions
        if call.action == "sts:GetCallerIdentity":
            arn = f"arn:aws:sts::{ACCOUNT}:assumed-role/installer/me"
            return query_reply(call, f"<Account>{ACCOUNT}</Account><Arn>{arn}</Arn>")
        if call.params.get("PolicySourceArn", "").endswith(":role/sso/installer"):
            return self._simulate(call)
        return forward()

    def _simulate(self, call):
        action, resource = call.params["ActionNames.member.1"], call.params["ResourceArns.member.1"]
        decision = "allowed" if self.policy.effects(action, resource) == {"Allow"} else "implicitDeny"
        result = self.simulated.get(action, f"<EvalDecision>{decision}</EvalDecision>")
        return query_reply(call, f"<EvaluationResults><member>{result}</member></EvaluationResults>")


@pytest.fixture
def installer(sandbox, cli, formation, no_rbac_yet, monkeypatch):
    monkeypatch.setitem(OUTPUTS, "LaunchFunction", f"{HOOK}-LaunchFunction-1A2b3C4d5E6f")
    monkeypatch.setattr("node_labeler_cli.install.uninstall.stack.SECONDS_BETWEEN_LOOKS", 0)
    return Installer(sandbox, cli)


def add_pools(sandbox):
    """These give the commands cause to read all that they can. Return a group that has a hook."""
    iam, autoscaling = sandbox.aws.client("iam"), sandbox.aws.client("autoscaling")
    iam.create_role(RoleName="nodes", AssumeRolePolicyDocument="{}")
    iam.create_instance_profile(InstanceProfileName="nodes")
    iam.add_role_to_instance_profile(InstanceProfileName="nodes", RoleName="nodes")
    gpu = sandbox.group("gpu", roles="gpu")
    gpu.launch(profile="nodes").register()
    gpu.launch(into_pool=True)
    sandbox.group("old", {"kubernetes.io/cluster/sandbox": "owned"}, roles="web")
    autoscaling.create_launch_configuration(
        LaunchConfigurationName="old", ImageId=IMAGE, InstanceType="m5.large"
    )
    autoscaling.update_auto_scaling_group(AutoScalingGroupName="old", LaunchConfigurationName="old")
    sandbox.node_group("managed", roles="system")
    sandbox.tag_cluster(labels="team=all")
    return gpu


def test_both_commands_use_every_right_they_have_and_no_other(sandbox, cli, installer, network, topic):
    def succeeds(*arguments):
        run = installer(*arguments)
        assert (run.code, installer.denied) == (0, set()), run.out + run.err

    gpu = add_pools(sandbox)
    subnet = network.subnet("b")
    flags = ["--set", f"SubnetIds={subnet}", "--set", f"SecurityGroupIds={network.cluster_group}"]
    flags += ["--set", "BatchLaunches=true", "--set", f"AlarmTopicArn={topic}", "--notify", "a@example.com"]
    succeeds("install", *flags)
    succeeds("install")
    gpu.launch()
    # A purge puts back the value that `enroll` overwrites here.
    web = sandbox.group("web", {"kubernetes.io/cluster/sandbox": "owned"}, hooked=False)
    web.tag({"k8s.io/cluster-autoscaler/node-template/label/tier": "theirs"})
    web.tag({"k8s.io/cluster-autoscaler/enabled": "true"})
    assert cli("enroll", "web", "--label", "tier=ours", "--no-hook", "--apply").code == 0
    succeeds("uninstall", "--purge")

    sandbox.aws.eks_backend.clusters.clear()
    own = "--kubeconfig", str(sandbox.plane.kubeconfig)
    secrets, secret = sandbox.aws.client("secretsmanager"), "node-labeler/sandbox/kubeconfig"
    succeeds("install", *own, "--server", sandbox.plane.url)
    secrets.delete_secret(SecretId=secret)
    succeeds("install", *own, "--server", sandbox.plane.url)
    secrets.tag_resource(SecretId=secret, Tags=[{"Key": "node-labeler:roles", "Value": "worker"}])
    succeeds("uninstall", *own, "--purge")

    for_commands = set()
    for statement in installer.policy.statements:
        if not statement["Sid"].startswith("Stack"):
            for_commands.update(statement["Action"])
    assert (installer.used - for_commands, for_commands - installer.used) == (set(), set())


def test_an_upgrade_keeps_the_service_role_with_no_right_to_pass_it(sandbox, installer, formation):
    sandbox.deploy()
    role = formation.live.role = f"arn:aws:iam::{ACCOUNT}:role/deployer"
    run = installer("install")
    assert (run.code, installer.denied) == (0, set()), run.err
    assert [change.role for change in formation.executed] == [role]


def test_a_missing_right_is_named_before_anything_is_made(installer, aws_writes):
    denied = "<EvalDecision>implicitDeny</EvalDecision>"
    installer.simulated = {
        "iam:CreateRole": denied,
        "sqs:CreateQueue": f"{denied}<MissingContextValues><member>key</member></MissingContextValues>",
    }
    run = installer("install")
    assert (run.code, aws_writes()) == (1, [])
    assert "You may not call iam:CreateRole. Fix: Allow what policies/installer.json lists" in run.text


def test_cloudformation_may_make_and_delete_each_type_of_resource_in_the_template():
    policy = Policy("installer")
    types = {each["Type"].removeprefix("AWS::") for each in translated()["Resources"].values()}
    assert types == TO_MAKE_AND_DELETE.keys()
    context = {"iam:PassedToService": "lambda.amazonaws.com"}
    for kind, (resource, operations) in TO_MAKE_AND_DELETE.items():
        for operation in operations.split():
            action = f"{kind.partition(':')[0].lower()}:{operation}"
            assert policy.effects(action, resource, context) == {"Allow"}, action
    assert policy.effects("iam:PutRolePolicy", f"arn:aws:iam::{ACCOUNT}:role/admin") == set()


def test_cloudformation_may_read_back_what_it_made():
    policy = Policy("installer")
    for kind, operations in TO_READ_BACK.items():
        resource, _ = TO_MAKE_AND_DELETE[kind]
        for operation in operations.split():
            action = f"{kind.partition(':')[0].lower()}:{operation}"
            assert policy.effects(action, resource) == {"Allow"}, action
    mapping = f"arn:aws:lambda:{PLACE}:event-source-mapping:1"
    assert policy.effects("lambda:ListTags", mapping) == {"Allow"}


def test_the_policy_fits_in_a_managed_policy():
    assert len("".join(Policy("installer").text.split())) <= 6144
