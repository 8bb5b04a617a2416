"""As much of CloudFormation as `install` uses. It makes no resource, and deploys the sandbox's functions."""

import json
import re
from dataclasses import dataclass, replace
from xml.sax.saxutils import escape

from node_labeler import __version__
from node_labeler.settings import ENVIRONMENT
from node_labeler_cli.sandbox.cloud import query_reply
from node_labeler_cli.sandbox.faults import aws_error_reply
from node_labeler_cli.sandbox.server import json_reply
from node_labeler_cli.sandbox.stack import Deployment

LONGEST_TEMPLATE = 51_200
NO_CHANGES = "The submitted information didn't contain changes. Submit different information."


@dataclass
class SubmittedChange:
    template: str
    parameters: dict
    tags: dict
    role: str | None


def pairs(params, key, value):
    """Read a list of pairs from a query, such as Tags.member.1.Key and Tags.member.1.Value."""
    found = {}
    for name, text in params.items():
        if re.fullmatch(key, name):
            found[text] = params.get(f"{name.rpartition('.')[0]}.{value}", "")
    return found


class ChangeSets:
    """A deploy is in progress for two looks at the stack, and then ends."""

    def __init__(self, sandbox):
        self._sandbox = sandbox
        self._stacks = sandbox.stacks
        self.waiting = {}
        self.executed = []
        self.live = SubmittedChange("", {}, {}, None)
        self.deleted = 0
        self.failure = None
        """A logical id and a reason. The next deploy fails with them."""
        self.refusal = None
        """Why the next change set cannot be made."""
        self.sweeps = 0
        self._events = []
        self._ending = None
        self._looks = 0
        self._usual = dict(sandbox.aws.stand_ins)
        sandbox.aws.stand_ins |= {
            "cloudformation:CreateChangeSet": self._create,
            "cloudformation:DescribeChangeSet": self._describe,
            "cloudformation:DeleteChangeSet": self._delete,
            "cloudformation:ExecuteChangeSet": self._execute,
            "cloudformation:DeleteStack": self._delete_stack,
            "cloudformation:DescribeStacks": self._describe_stacks,
            "cloudformation:DescribeStackEvents": self._describe_events,
            "lambda:InvokeFunction": self._invoke,
        }

    def finish(self):
        ending, self._ending = self._ending, None
        if ending:
            ending()

    def _create(self, call):
        params, stack = call.params, self._stacks.deployed
        assert len(params["TemplateBody"].encode()) <= LONGEST_TEMPLATE
        assert params["Capabilities.member.1"] == "CAPABILITY_IAM"
        is_new = stack is None or stack.status == "REVIEW_IN_PROGRESS"
        can_update = stack and stack.status in {
            "CREATE_COMPLETE",
            "UPDATE_COMPLETE",
            "UPDATE_ROLLBACK_COMPLETE",
        }
        if not (is_new if params["ChangeSetType"] == "CREATE" else can_update):
            return aws_error_reply(call, "ValidationError", "The stack's state does not allow that")
        if stack is None:
            self._stacks.deployed = Deployment({}, None, params["StackName"], "REVIEW_IN_PROGRESS")
        name = params["ChangeSetName"]
        self.waiting[name] = SubmittedChange(
            params["TemplateBody"],
            pairs(params, r"Parameters\.member\.\d+\.ParameterKey", "ParameterValue"),
            pairs(params, r"Tags\.member\.\d+\.Key", "Value"),
            params.get("RoleARN", self.live.role),  # A stack keeps its role unless another is named.
        )
        return query_reply(call, f"<Id>{name}</Id><StackId>{params['StackName']}</StackId>")

    def _describe(self, call):
        reason, self.refusal = self.refusal, None
        if self.waiting[call.params["ChangeSetName"]] == self.live:
            reason = NO_CHANGES
        if reason:
            return query_reply(call, f"<Status>FAILED</Status><StatusReason>{escape(reason)}</StatusReason>")
        return query_reply(call, "<Status>CREATE_COMPLETE</Status>")

    def _delete(self, call):
        del self.waiting[call.params["ChangeSetName"]]
        return query_reply(call, "")

    def _execute(self, call):
        change, stack = self.waiting[call.params["ChangeSetName"]], self._stacks.deployed
        self.waiting.clear()
        self.executed.append(change)
        verb = "CREATE" if stack.status == "REVIEW_IN_PROGRESS" else "UPDATE"
        if verb == "CREATE":
            stack.parameters = change.parameters
        stack.status = f"{verb}_IN_PROGRESS"
        self._events += [(stack.name, stack.status, "User Initiated"), ("Role", stack.status, "")]
        self._looks = 0
        end = self._fail if self.failure else self._succeed
        self._ending = lambda: end(stack, verb, change)
        return query_reply(call, "")

    def _succeed(self, stack, verb, change):
        self.live = change
        stack.status, stack.parameters, stack.version = f"{verb}_COMPLETE", change.parameters, __version__
        stack.launch_function = lambda: self._function("launch")
        self._events += [("Role", stack.status, ""), (stack.name, stack.status, "")]

    def _fail(self, stack, verb, _):
        (logical_id, reason), self.failure = self.failure, None
        stack.status = "ROLLBACK_COMPLETE" if verb == "CREATE" else "UPDATE_ROLLBACK_COMPLETE"
        self._events += [
            ("Logs", f"{verb}_FAILED", "Resource creation cancelled"),
            (logical_id, f"{verb}_FAILED", reason),
            ("Dashboard", f"{verb}_FAILED", "A later failure"),
            (stack.name, stack.status, ""),
        ]

    def _delete_stack(self, call):
        self.deleted += 1
        self.live = SubmittedChange("", {}, {}, None)
        return self._usual[call.action](call)

    def _describe_stacks(self, call):
        self._looks += 1
        if self._looks > 2:
            self.finish()
        reply = self._usual[call.action](call)
        stack = self._stacks.deployed
        if reply.status != 200 or stack is None:
            return reply
        name = f"<StackName>{stack.name}</StackName>"
        tags = "".join(
            f"<member><Key>{k}</Key><Value>{v}</Value></member>" for k, v in self.live.tags.items()
        )
        more = f"<StackId>{stack.name}</StackId><Tags>{tags}</Tags>"
        if self.live.role:
            more += f"<RoleARN>{self.live.role}</RoleARN>"
        body = reply.body.decode().replace(name, name + more)
        if stack.status in {"REVIEW_IN_PROGRESS", "CREATE_IN_PROGRESS", "ROLLBACK_COMPLETE"}:
            body = re.sub("<Outputs>.*?</Outputs>", "", body, count=1)
        return replace(reply, body=body.encode())

    def _describe_events(self, call):
        """Two to a page, newest first."""
        start = int(call.params.get("NextToken", len(self._events)))
        members = ""
        for number in reversed(range(max(start - 2, 0), start)):
            logical_id, status, reason = self._events[number]
            members += (
                f"<member><EventId>{number}</EventId><LogicalResourceId>{logical_id}</LogicalResourceId>"
                f"<ResourceStatus>{status}</ResourceStatus>"
                f"<ResourceStatusReason>{escape(reason)}</ResourceStatusReason></member>"
            )
        token = f"<NextToken>{start - 2}</NextToken>" if start > 2 else ""
        return query_reply(call, f"<StackEvents>{members}</StackEvents>{token}")

    def _invoke(self, call):
        if "SweepFunction" not in call.request.target:
            return self._usual[call.action](call)
        self.sweeps += 1
        return json_reply(self._function("sweep")(json.loads(call.request.body)).raw)

    def _function(self, name):
        parameters = self._stacks.deployed.parameters
        return self._sandbox.function(name, **{k: v for k, v in parameters.items() if k in ENVIRONMENT})
