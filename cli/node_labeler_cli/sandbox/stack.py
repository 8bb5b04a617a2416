"""An installation as the command finds it, through CloudFormation and the services of its resources."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit
from xml.sax.saxutils import escape

from node_labeler import __version__
from node_labeler_cli.sandbox.account import ACCOUNT, FUNCTION_ROLE, HOOK, REGION
from node_labeler_cli.sandbox.boundary import BoundaryCall
from node_labeler_cli.sandbox.cloud import Cloud, query_reply
from node_labeler_cli.sandbox.errors import SandboxError
from node_labeler_cli.sandbox.faults import aws_error_reply
from node_labeler_cli.sandbox.functions import Function
from node_labeler_cli.sandbox.server import HttpReply, json_reply

OUTPUTS = {"RoleArn": FUNCTION_ROLE, "LogGroup": "node-labeler-logs", "LaunchFunction": "launch"}
SUFFIX = "1A2b3C4d5E6f"
"""CloudFormation ends the names that it makes with something like this."""
ALARMS = ("HeldAlarm", "GatedAlarm", "BlockedAlarm", "SweepAlarm", "ErrorsAlarm", "DeadLettersAlarm")
RULES = {
    "LaunchRule": "LaunchFunction",
    "InstanceRule": "LaunchFunction",
    "SweepFunctionEachMinute": "SweepFunction",
}
"""Each rule's logical id, and that of its function."""


@dataclass
class RuleState:
    exists: bool = True
    enabled: bool = True
    has_target: bool = True
    has_permission: bool = True


@dataclass
class Deployment:
    parameters: dict[str, str]
    launch_function: Callable[[], Function]
    name: str = HOOK
    status: str = "CREATE_COMPLETE"
    access_entry_groups: list[str] | None = field(default_factory=lambda: ["node-labeler"])
    version: str | None = __version__
    """None leaves out the Version output, as the first release did."""
    has_outputs: bool = True
    rules: dict[str, RuleState] = field(default_factory=lambda: {name: RuleState() for name in RULES})
    mapping_state: str | None = "Enabled"
    """The state of the launch queue's event source mapping, or None if it has been deleted."""
    alarms_have_actions: bool = True
    """This is read once, when the alarms are first asked for."""
    subscribers: dict[str, bool] = field(default_factory=lambda: {"oncall@example.com": True})
    """Each address on the stack's own topic, and whether it is confirmed."""

    def name_of(self, logical_id: str) -> str:
        return f"{self.name}-{logical_id}-{SUFFIX}"

    def arn_of(self, service: str, logical_id: str) -> str:
        kind = {"events": "rule/", "lambda": "function:"}.get(service, "")
        return f"arn:aws:{service}:{REGION}:{ACCOUNT}:{kind}{self.name_of(logical_id)}"

    @property
    def topic(self) -> str:
        return self.parameters.get("AlarmTopicArn") or self.arn_of("sns", "AlarmTopic")

    def destination(self, rule: str) -> str:
        if RULES[rule] == "LaunchFunction" and self.parameters.get("BatchLaunches") == "true":
            return self.arn_of("sqs", "LaunchQueue")
        return self.arn_of("lambda", RULES[rule])

    def policy_of(self, destination: str, action: str) -> str:
        """Return the policy by which a function or the queue admits its rules."""
        statements = []
        for name, rule in self.rules.items():
            if rule.has_permission and self.destination(name) == destination:
                statement = {
                    "Effect": "Allow",
                    "Principal": {"Service": "events.amazonaws.com"},
                    "Action": action,
                    "Condition": {"ArnLike": {"AWS:SourceArn": self.arn_of("events", name)}},
                }
                statements.append(statement)
        return json.dumps({"Statement": statements})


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
            "events:ListTargetsByRule": self._list_targets,
            "eks:DescribeAccessEntry": self._describe_access_entry,
            "iam:SimulatePrincipalPolicy": self._simulate,
            "lambda:GetAccountSettings": self._account_settings,
            "lambda:GetPolicy": self._function_policy,
            "lambda:InvokeFunction": self._invoke,
            "lambda:ListEventSourceMappings": self._list_mappings,
            "monitoring:DescribeAlarms": self._describe_alarms,
            "sns:ListSubscriptionsByTopic": self._list_subscriptions,
            "sns:Subscribe": self._subscribe,
            "sqs:GetQueueAttributes": self._queue_attributes,
            "sqs:GetQueueUrl": self._queue_url,
        }
        self._alarms: set[str] = set()

    def set_alarm(self, logical_id: str, state: str, description: str = "", stack: str = HOOK) -> None:
        """Put one of a stack's alarms into this state, under the name that CloudFormation would give it."""
        cloudwatch, name = self._cloud.client("cloudwatch"), f"{stack}-{logical_id}-{SUFFIX}"
        deployed = self.deployed
        self._alarms.add(name)
        actions = [deployed.topic] if deployed and deployed.alarms_have_actions else []
        cloudwatch.put_metric_alarm(
            AlarmActions=actions,
            OKActions=actions,
            ActionsEnabled=True,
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
        if alarms := self._alarms & {f"{name}-{logical_id}-{SUFFIX}" for logical_id in ALARMS}:
            self._cloud.client("cloudwatch").delete_alarms(AlarmNames=sorted(alarms))
            self._alarms -= alarms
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

    def _rule(self, name: str) -> tuple[Deployment, str] | None:
        """Return the stack and the logical id of the rule that has this name, if it exists."""
        if stack := self.deployed:
            for logical_id, rule in stack.rules.items():
                if rule.exists and name == stack.name_of(logical_id):
                    return stack, logical_id
        return None

    def _describe_rule(self, call: BoundaryCall) -> HttpReply:
        found = self._rule(json.loads(call.request.body)["Name"])
        if found is None:
            return self._cloud.ask_moto(call)
        stack, rule = found
        state = "ENABLED" if stack.rules[rule].enabled else "DISABLED"
        return json_reply({"Name": stack.name_of(rule), "Arn": stack.arn_of("events", rule), "State": state})

    def _list_targets(self, call: BoundaryCall) -> HttpReply:
        found = self._rule(json.loads(call.request.body)["Rule"])
        if found is None:
            return self._cloud.ask_moto(call)
        stack, rule = found
        target = {"Id": "target", "Arn": stack.destination(rule)}
        return json_reply({"Targets": [target] if stack.rules[rule].has_target else []})

    def _owner(self, logical_id: str, call: BoundaryCall) -> Deployment | None:
        """Return the deployed stack if the call names this resource of it."""
        request = call.request.target + call.request.body.decode(errors="replace")
        if self.deployed and self.deployed.name_of(logical_id) in request:
            return self.deployed
        return None

    def _function_policy(self, call: BoundaryCall) -> HttpReply:
        for function in RULES.values():
            if stack := self._owner(function, call):
                policy = stack.policy_of(stack.arn_of("lambda", function), "lambda:InvokeFunction")
                return json_reply({"Policy": policy})
        return self._cloud.ask_moto(call)

    def _queue_url(self, call: BoundaryCall) -> HttpReply:
        if stack := self._owner("LaunchQueue", call):
            return json_reply({"QueueUrl": f"{self._cloud.url}/{ACCOUNT}/{stack.name_of('LaunchQueue')}"})
        return self._cloud.ask_moto(call)

    def _queue_attributes(self, call: BoundaryCall) -> HttpReply:
        if stack := self._owner("LaunchQueue", call):
            policy = stack.policy_of(stack.arn_of("sqs", "LaunchQueue"), "sqs:SendMessage")
            return json_reply({"Attributes": {"Policy": policy}})
        return self._cloud.ask_moto(call)

    def _list_mappings(self, call: BoundaryCall) -> HttpReply:
        if stack := self._owner("LaunchQueue", call):
            mapping = {"UUID": "0a1b2c3d-0000-4000-8000-0123456789ab", "State": stack.mapping_state}
            return json_reply({"EventSourceMappings": [mapping] if stack.mapping_state else []})
        return self._cloud.ask_moto(call)

    def _describe_alarms(self, call: BoundaryCall) -> HttpReply:
        """Make the stack's alarms only once they are asked for, since most scenes have no use for them."""
        if stack := self.deployed:
            for logical_id in ALARMS:
                if stack.name_of(logical_id) not in self._alarms:
                    self.set_alarm(logical_id, "OK", stack=stack.name)
        return self._cloud.ask_moto(call)

    def _list_subscriptions(self, call: BoundaryCall) -> HttpReply:
        """Answer for the stack's own topic, since moto confirms every subscription at once."""
        stack = self._owner("AlarmTopic", call)
        if stack is None:
            return self._cloud.ask_moto(call)
        members = ""
        for number, (address, confirmed) in enumerate(stack.subscribers.items()):
            arn = f"{stack.topic}:{number}" if confirmed else "PendingConfirmation"
            protocol = urlsplit(address).scheme or "email"
            members += (
                f"<member><SubscriptionArn>{arn}</SubscriptionArn><Protocol>{protocol}</Protocol>"
                f"<Endpoint>{escape(address)}</Endpoint></member>"
            )
        return query_reply(call, f"<Subscriptions>{members}</Subscriptions>")

    def _subscribe(self, call: BoundaryCall) -> HttpReply:
        """Nothing is sent to the subscriber, so it never confirms."""
        stack = self._owner("AlarmTopic", call)
        if stack is None:
            return self._cloud.ask_moto(call)
        stack.subscribers.setdefault(call.params["Endpoint"], False)
        return query_reply(call, "<SubscriptionArn>pending confirmation</SubscriptionArn>")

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
    outputs = OUTPUTS | {"AlarmTopic": stack.topic}
    if stack.version:
        outputs["Version"] = stack.version
    if not stack.has_outputs:
        outputs = {}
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
