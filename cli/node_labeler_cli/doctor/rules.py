"""Checks that each EventBridge rule is on, and that its events can reach their function."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.doctor.problems import Problem, skip_if_denied
from node_labeler_cli.groups.shell import scope_flags, shell_word
from node_labeler_cli.session import terraform

EVENTBRIDGE = "events.amazonaws.com"


@dataclass(frozen=True)
class Route:
    """The way by which one kind of event should reach a function."""

    noun: str
    rule: str
    """The rule's logical id in the template."""
    function: str
    """The function's logical id."""
    target_id: str
    harm: str
    """What happens while the way is broken."""


SCHEDULE = Route(
    noun="schedule",
    rule="SweepFunctionEachMinute",
    function="SweepFunction",
    target_id="SweepFunctionEachMinuteLambdaTarget",
    harm="no sweep runs",
)
LAUNCHES = Route(
    noun="launch rule",
    rule="LaunchRule",
    function="LaunchFunction",
    target_id="launch",
    harm="an instance on the hook waits for the next sweep",
)
INSTANCES = Route(
    noun="instance rule",
    rule="InstanceRule",
    function="LaunchFunction",
    target_id="launch",
    harm="a new Node with no hook can take pods for a minute before it has its taints",
)


def schedule(patient: Patient) -> Iterator[Problem]:
    yield from _follow(patient, SCHEDULE)


def launch_rule(patient: Patient) -> Iterator[Problem]:
    yield from _follow(patient, LAUNCHES)


def instance_rule(patient: Patient) -> Iterator[Problem]:
    deployed = patient.working_stack
    if deployed.watches_instances:
        yield from _follow(patient, INSTANCES)
        return
    yield Problem(
        f"{deployed.spelling('WatchInstances')} is false, so {INSTANCES.harm}.",
        f"To label each Node as it registers, {deployed.how_to_set('WatchInstances', 'true')}",
        serious=False,
    )


def _follow(patient: Patient, route: Route) -> Iterator[Problem]:
    with skip_if_denied():
        problem = _Tracer(patient, route).first_break()
    if problem:
        yield problem


class _Tracer:
    """Follows one route, from its rule to its function.

    CloudFormation does not put back what was changed by hand, so a stack's fixes are the AWS CLI's.
    """

    def __init__(self, patient: Patient, route: Route) -> None:
        self._account = patient.account
        self._stack = patient.working_stack
        self._cluster = patient.settings.cluster_name
        self._route = route
        self._rule = self._name_of(route.rule)
        self._function = self._name_of(route.function)

    def first_break(self) -> Problem | None:
        rule = self._account.find("events:DescribeRule", Name=self._rule)
        if rule is None:
            fix = f"Create it again, as {self._route.rule} is in template.yaml."
            return self._problem("has been deleted", fix)
        if rule["State"] == "DISABLED":
            fix = self._run(f"aws events enable-rule --name {self._rule}")
            return Problem(self._cause("is disabled"), fix)

        targets = self._account.collect("events:ListTargetsByRule", "Targets[].Arn", Rule=self._rule)
        if _beside(rule["Arn"], "lambda", f"function:{self._function}") in targets:
            return self._break_at_function(rule["Arn"])
        if self._is_queued:
            queue = _beside(rule["Arn"], "sqs", self._name_of("LaunchQueue"))
            if queue in targets:
                return self._break_at_queue(rule["Arn"], queue)
            return self._lost_target(rule["Arn"], queue)
        return self._lost_target(rule["Arn"], _beside(rule["Arn"], "lambda", f"function:{self._function}"))

    @property
    def _is_queued(self) -> bool:
        return self._route is not SCHEDULE and self._stack.parameters.get("BatchLaunches") == "true"

    def _lost_target(self, rule_arn: str, destination: str) -> Problem:
        target: dict[str, object] = {"Id": self._route.target_id, "Arn": destination}
        if self._route is SCHEDULE:
            target["RetryPolicy"] = {"MaximumEventAgeInSeconds": 60, "MaximumRetryAttempts": 0}
        elif not self._stack.by_terraform:
            target["DeadLetterConfig"] = {"Arn": _beside(rule_arn, "sqs", self._name_of("DeadLetters"))}
        targets = shell_word(json.dumps([target], separators=(",", ":")))
        fix = self._run(f"aws events put-targets --rule {self._rule} --targets {targets}")
        return self._problem("has lost its target", fix)

    def _break_at_function(self, rule_arn: str) -> Problem | None:
        reply = self._account.find("lambda:GetPolicy", FunctionName=self._function)
        if reply and admits(reply["Policy"], "lambda:InvokeFunction", rule_arn):
            return None
        fix = self._run(
            f"aws lambda add-permission --function-name {self._function} --statement-id {self._route.rule} "
            f"--action lambda:InvokeFunction --principal {EVENTBRIDGE} --source-arn {rule_arn}"
        )
        return self._problem(f"has no permission to invoke the function {self._function}", fix)

    def _break_at_queue(self, rule_arn: str, queue_arn: str) -> Problem | None:
        name = queue_arn.rpartition(":")[2]
        queue = self._account.find("sqs:GetQueueUrl", QueueName=name)
        if queue is None:
            fix = "Create it again, as LaunchQueue is in template.yaml."
            return self._problem(f"sends to the queue {name}, which has been deleted", fix)

        reply = self._account.ask(
            "sqs:GetQueueAttributes", QueueUrl=queue["QueueUrl"], AttributeNames=["Policy"]
        )
        if not admits(reply.get("Attributes", {}).get("Policy", "{}"), "sqs:SendMessage", rule_arn):
            fix = "Give the queue its policy again, as LaunchQueuePolicy is in template.yaml."
            return self._problem(f"has no permission to send to the queue {name}", fix)

        mappings = self._account.collect(
            "lambda:ListEventSourceMappings",
            "EventSourceMappings",
            FunctionName=self._function,
            EventSourceArn=queue_arn,
        )
        if not mappings:
            fix = "Create the event source mapping again, as LaunchBatches is in template.yaml."
        elif mappings[0]["State"] in {"Disabled", "Disabling"}:
            fix = self._run(f"aws lambda update-event-source-mapping --uuid {mappings[0]['UUID']} --enabled")
        else:
            return None
        return self._problem(f"sends to the queue {name}, which the function does not read", fix)

    def _name_of(self, logical_id: str) -> str:
        if self._stack.by_terraform:
            return terraform.name_of(logical_id, self._cluster)
        reply = self._account.ask(
            "cloudformation:DescribeStackResource", StackName=self._stack.name, LogicalResourceId=logical_id
        )
        # A queue's physical id is its URL, which ends with its name.
        return str(reply["StackResourceDetail"]["PhysicalResourceId"]).rpartition("/")[2]

    def _problem(self, fault: str, fix_for_a_stack: str) -> Problem:
        fix = "Run terraform apply." if self._stack.by_terraform else fix_for_a_stack
        return Problem(self._cause(fault), fix)

    def _cause(self, fault: str) -> str:
        return f"The {self._route.noun} {self._rule} {fault}, so {self._route.harm}."

    def _run(self, command: str) -> str:
        return " ".join(["Run", command, *scope_flags(self._account.where)])


def _beside(arn: str, service: str, resource: str) -> str:
    """Return the ARN of another resource in the same region and account."""
    _, partition, _, region, account_id, _ = arn.split(":", 5)
    return f"arn:{partition}:{service}:{region}:{account_id}:{resource}"


def admits(policy: str, action: str, rule_arn: str) -> bool:
    """Say whether a function's or a queue's policy allows this rule the action. A Deny is not looked for."""
    for statement in _listed(json.loads(policy).get("Statement", [])):
        if statement["Effect"] != "Allow" or not _is_for_eventbridge(statement.get("Principal", {})):
            continue
        if _matches(action, statement.get("Action", [])) and _matches(rule_arn, _sources(statement)):
            return True
    return False


def _is_for_eventbridge(principal: Any) -> bool:
    if principal == "*":
        return True
    return principal.get("AWS") == "*" or EVENTBRIDGE in _listed(principal.get("Service", []))


def _sources(statement: Any) -> Any:
    for tests in statement.get("Condition", {}).values():
        for key, patterns in tests.items():
            if key.lower() == "aws:sourcearn":
                return patterns
    return "*"


def _matches(text: str, patterns: Any) -> bool:
    return any(fnmatchcase(text.lower(), pattern.lower()) for pattern in _listed(patterns))


def _listed(value: Any) -> list[Any]:
    """A policy may give one item in place of a list."""
    return value if isinstance(value, list) else [value]
