"""An installation as the command finds it, through CloudFormation, Lambda, EKS and IAM."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any
from xml.sax.saxutils import escape

from node_labeler import __version__
from node_labeler_cli.sandbox.account import FUNCTION_ROLE, HOOK
from node_labeler_cli.sandbox.boundary import BoundaryCall
from node_labeler_cli.sandbox.cloud import Cloud, query_reply
from node_labeler_cli.sandbox.errors import SandboxError
from node_labeler_cli.sandbox.faults import aws_error_reply
from node_labeler_cli.sandbox.functions import Function
from node_labeler_cli.sandbox.server import HttpReply, json_reply

OUTPUTS = {"RoleArn": FUNCTION_ROLE, "LogGroup": "node-labeler-logs", "LaunchFunction": "launch"}
SUFFIX = "1A2b3C4d5E6f"
"""CloudFormation ends the names that it makes with something like this."""


@dataclass
class Deployment:
    parameters: dict[str, str]
    launch_function: Callable[[], Function]
    name: str = HOOK
    status: str = "CREATE_COMPLETE"
    access_entry_groups: list[str] | None = field(default_factory=lambda: ["node-labeler"])
    version: str | None = __version__
    """None leaves out the Version output, as the first release did."""
    schedule_state: str = "ENABLED"


class Stacks:
    """Stand-ins for calls that moto lacks, or that need a container engine there."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self.deployed: Deployment | None = None
        self.others: list[Deployment] = []
        """Further stacks in the account. Their functions are never invoked."""
        self.terraform: Deployment | None = None
        """With no stack, this answers invocations and has the access entry. GetFunction is left to moto."""
        self.concurrency_quota = 1000
        cloud.stand_ins |= {
            "cloudformation:DeleteStack": self._delete_stack,
            "cloudformation:DescribeStacks": self._describe_stacks,
            "cloudformation:DescribeStackResource": self._describe_resource,
            "events:DescribeRule": self._describe_rule,
            "eks:DescribeAccessEntry": self._describe_access_entry,
            "iam:SimulatePrincipalPolicy": self._simulate,
            "lambda:GetAccountSettings": self._account_settings,
            "lambda:InvokeFunction": self._invoke,
        }

    def set_alarm(self, logical_id: str, state: str, description: str = "", stack: str = HOOK) -> None:
        """Put one of a stack's alarms into this state, under the name that CloudFormation would give it."""
        cloudwatch, name = self._cloud.client("cloudwatch"), f"{stack}-{logical_id}-{SUFFIX}"
        cloudwatch.put_metric_alarm(
            AlarmName=name,
            AlarmDescription=description,
            Namespace="NodeLabeler",
            MetricName=logical_id,
            Statistic="Maximum",
            Period=60,
            EvaluationPeriods=1,
            Threshold=1,
            ComparisonOperator="GreaterThanOrEqualToThreshold",
        )
        cloudwatch.set_alarm_state(AlarmName=name, StateValue=state, StateReason="Set in the sandbox")

    def _delete_stack(self, call: BoundaryCall) -> HttpReply:
        """The stack goes at once. As in CloudFormation, one that does not exist is no error."""
        name = call.params["StackName"]
        if self.deployed and self.deployed.name == name:
            self.deployed = None
        self.others = [each for each in self.others if each.name != name]
        return query_reply(call, "")

    def _describe_stacks(self, call: BoundaryCall) -> HttpReply:
        name = call.params.get("StackName")
        found = [each for each in (self.deployed, *self.others) if each and name in {None, each.name}]
        if name and not found:
            return aws_error_reply(call, "ValidationError", f"Stack with id {name} does not exist")
        return query_reply(call, f"<Stacks>{''.join(map(_stack_xml, found))}</Stacks>")

    def _describe_resource(self, call: BoundaryCall) -> HttpReply:
        name = f"{call.params['StackName']}-{call.params['LogicalResourceId']}-{SUFFIX}"
        return query_reply(
            call,
            f"<StackResourceDetail><PhysicalResourceId>{name}</PhysicalResourceId></StackResourceDetail>",
        )

    def _describe_rule(self, call: BoundaryCall) -> HttpReply:
        stack, name = self.deployed, json.loads(call.request.body)["Name"]
        if stack and name == f"{stack.name}-SweepFunctionEachMinute-{SUFFIX}":
            return json_reply({"Name": name, "State": stack.schedule_state})
        return self._cloud.ask_moto(call)

    def _describe_access_entry(self, call: BoundaryCall) -> HttpReply:
        installed = self.deployed or self.terraform
        if installed is None or installed.access_entry_groups is None:
            return aws_error_reply(call, "ResourceNotFoundException", "No such access entry", 404)
        return json_reply({"accessEntry": {"kubernetesGroups": installed.access_entry_groups}})

    def _account_settings(self, _: BoundaryCall) -> HttpReply:
        return json_reply({"AccountLimit": {"UnreservedConcurrentExecutions": self.concurrency_quota}})

    def _invoke(self, call: BoundaryCall) -> HttpReply:
        installed = self.deployed or self.terraform
        if installed is None:
            return aws_error_reply(call, "ResourceNotFoundException", "Function not found", 404)
        try:
            return json_reply(installed.launch_function()(json.loads(call.request.body)).raw)
        except SandboxError as error:
            return json_reply({"errorMessage": str(error)}, {"X-Amz-Function-Error": "Unhandled"})

    def _simulate(self, call: BoundaryCall) -> HttpReply:
        """Judges only the Allow statements of inline policies, by action and resource."""
        role = call.params["PolicySourceArn"].rpartition("/")[2]
        resource = call.params["ResourceArns.member.1"]
        actions = [value for name, value in call.params.items() if name.startswith("ActionNames")]
        statements = self._inline_statements(role)
        results = ""
        for action in actions:
            allowed = any(_allows(statement, action, resource) for statement in statements)
            decision = "allowed" if allowed else "implicitDeny"
            results += (
                f"<member><EvalActionName>{action}</EvalActionName>"
                f"<EvalDecision>{decision}</EvalDecision></member>"
            )
        return query_reply(call, f"<EvaluationResults>{results}</EvaluationResults>")

    def _inline_statements(self, role: str) -> list[Mapping[str, Any]]:
        iam = self._cloud.client("iam")
        statements = []
        for name in iam.list_role_policies(RoleName=role)["PolicyNames"]:
            policy = iam.get_role_policy(RoleName=role, PolicyName=name)["PolicyDocument"]
            statements += policy["Statement"]
        return statements


def _stack_xml(stack: Deployment) -> str:
    outputs = dict(OUTPUTS)
    if stack.version:
        outputs["Version"] = stack.version
    head = f"<StackName>{stack.name}</StackName><StackStatus>{stack.status}</StackStatus>"
    return (
        f"<member>{head}{_pairs_xml('Parameter', stack.parameters)}{_pairs_xml('Output', outputs)}</member>"
    )


def _pairs_xml(kind: str, pairs: Mapping[str, str]) -> str:
    members = ""
    for key, value in pairs.items():
        members += f"<member><{kind}Key>{key}</{kind}Key><{kind}Value>{escape(value)}</{kind}Value></member>"
    return f"<{kind}s>{members}</{kind}s>"


def _allows(statement: Mapping[str, Any], action: str, resource: str) -> bool:
    if statement["Effect"] != "Allow":
        return False
    return _matches(action, statement["Action"]) and _matches(resource, statement["Resource"])


def _matches(text: str, patterns: str | list[str]) -> bool:
    if isinstance(patterns, str):
        patterns = [patterns]
    return any(fnmatchcase(text, pattern) for pattern in patterns)
