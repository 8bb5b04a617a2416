"""Deploy the template through a change set, and follow CloudFormation until it has finished."""

import time
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from node_labeler_cli.errors import CannotRun
from node_labeler_cli.install.stack_state import EMPTY, must_be_replaced
from node_labeler_cli.session.account import Account, Stack

POLL_SECONDS = 2.0

_NO_CHANGES = ("didn't contain changes", "No updates are to be performed")
_SUCCEEDED = {"CREATE_COMPLETE", "UPDATE_COMPLETE"}
# When a VPC's functions change, the cleanup waits for their old network interfaces. They work meanwhile.
_CLEANING_UP = "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"


class Deployer:
    def __init__(self, account: Account, stack_name: str, report: Callable[[str], None]) -> None:
        self._account = account
        self._name = stack_name
        self._report = report

    def deploy(self, template: str, parameters: Mapping[str, str], expected: Stack | None) -> bool:
        """Return whether anything changed. `expected` is the stack that the parameters were chosen for."""
        existing = self._describe(self._name)
        if (Stack.of(existing) if existing else None) != expected:
            raise CannotRun(f"The stack {self._name} changed after it was read. Run this again.")
        is_new = expected is None or expected.status == EMPTY or must_be_replaced(expected)
        if existing and must_be_replaced(expected):
            self._delete(existing["StackId"])

        change_set = self._create_change_set(template, parameters, existing or {}, is_new=is_new)
        if not self._has_changes(change_set):
            return False
        earlier_events = {event["EventId"] for event in self._latest_events(change_set["StackId"])}
        self._account.ask(
            "cloudformation:ExecuteChangeSet",
            StackName=self._name,
            ChangeSetName=change_set["Id"],
            ClientRequestToken=f"install-{uuid.uuid4()}",
        )
        self._follow(change_set["StackId"], earlier_events)
        return True

    def _delete(self, stack_id: str) -> None:
        self._report("Deleting the stack that failed")
        self._account.ask("cloudformation:DeleteStack", StackName=stack_id)
        while (stack := self._describe(stack_id)) and stack["StackStatus"] != "DELETE_COMPLETE":
            if stack["StackStatus"] == "DELETE_FAILED":
                raise CannotRun(
                    f"The failed stack {self._name} could not be deleted. "
                    f"{stack.get('StackStatusReason', '')} Fix that, and run this again."
                )
            time.sleep(POLL_SECONDS)

    def _create_change_set(
        self, template: str, parameters: Mapping[str, str], existing: Mapping[str, Any], *, is_new: bool
    ) -> Any:
        self._report("Working out the changes")
        to_keep = ["Tags", "NotificationARNs"]
        # An update keeps the service role by itself, and to name the role would take iam:PassRole.
        if is_new:
            to_keep.append("RoleARN")
        kept = {name: existing[name] for name in to_keep if existing.get(name)}
        name = f"install-{uuid.uuid4()}"
        return self._account.ask(
            "cloudformation:CreateChangeSet",
            StackName=self._name,
            ChangeSetName=name,
            ClientToken=name,
            ChangeSetType="CREATE" if is_new else "UPDATE",
            TemplateBody=template,
            Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
            Capabilities=["CAPABILITY_IAM"],
            **kept,
        )

    def _has_changes(self, change_set: Mapping[str, str]) -> bool:
        """Wait until the change set is ready. One that cannot run is deleted."""
        which = {"StackName": self._name, "ChangeSetName": change_set["Id"]}
        described = self._account.ask("cloudformation:DescribeChangeSet", **which)
        while described["Status"] in {"CREATE_PENDING", "CREATE_IN_PROGRESS"}:
            time.sleep(POLL_SECONDS)
            described = self._account.ask("cloudformation:DescribeChangeSet", **which)
        if described["Status"] == "CREATE_COMPLETE":
            return True

        self._account.ask("cloudformation:DeleteChangeSet", **which)
        reason = described.get("StatusReason", described["Status"])
        if any(words in reason for words in _NO_CHANGES):
            return False
        raise CannotRun(f"CloudFormation refused: {reason.rstrip('.')}. Fix that, and run this again.")

    def _follow(self, stack_id: str, earlier_events: set[str]) -> None:
        events: list[Any] = []
        while True:
            # A stack can still show its old status just after the call. A new event proves the start.
            has_started = bool(events)
            stack = self._describe(stack_id) or {"StackStatus": "DELETE_COMPLETE"}
            events = self._events_since(stack_id, earlier_events)
            status = stack["StackStatus"]
            if has_started and (status in _SUCCEEDED or status == _CLEANING_UP):
                return
            if has_started and not status.endswith("_IN_PROGRESS"):
                raise CannotRun(
                    f"The deploy failed, and the stack is {status}. {_first_failure(events, stack)} "
                    "Fix that, and run this again: it goes on from there."
                )
            self._report(_progress_of(events, status))
            time.sleep(POLL_SECONDS)

    def _describe(self, name_or_id: str) -> dict[str, Any] | None:
        reply = self._account.find("cloudformation:DescribeStacks", StackName=name_or_id)
        return reply["Stacks"][0] if reply else None

    def _latest_events(self, stack_id: str) -> list[Any]:
        return list(
            self._account.ask("cloudformation:DescribeStackEvents", StackName=stack_id)["StackEvents"]
        )

    def _events_since(self, stack_id: str, earlier_events: set[str]) -> list[Any]:
        """Return this deploy's events, oldest first. CloudFormation lists the newest first."""
        events: list[Any] = []
        page: dict[str, str] = {}
        while True:
            reply = self._account.ask("cloudformation:DescribeStackEvents", StackName=stack_id, **page)
            new = [event for event in reply["StackEvents"] if event["EventId"] not in earlier_events]
            events += new
            if len(new) < len(reply["StackEvents"]) or not reply.get("NextToken"):
                return events[::-1]
            page = {"NextToken": reply["NextToken"]}


def _first_failure(events: list[Any], stack: Mapping[str, Any]) -> str:
    """Later failures only follow from the first, as do the resources that were cancelled."""
    for event in events:
        reason = event.get("ResourceStatusReason", "")
        if event["ResourceStatus"].endswith("_FAILED") and not reason.endswith(" cancelled"):
            return f"The first failure was {event['LogicalResourceId']}: {reason.rstrip('.')}."
    reasons = [event.get("ResourceStatusReason") for event in events if "ROLLBACK" in event["ResourceStatus"]]
    reason = next(filter(None, reasons), stack.get("StackStatusReason", "it gave no reason"))
    return f"CloudFormation said: {reason.rstrip('.')}."


def _progress_of(events: list[Any], status: str) -> str:
    latest = {}
    for event in events:
        if event.get("ResourceType") != "AWS::CloudFormation::Stack":
            latest[event["LogicalResourceId"]] = event["ResourceStatus"]
    running = [name for name, each in latest.items() if each.endswith("_IN_PROGRESS")]
    text = f"{status}: {len(latest) - len(running)} done"
    if running:
        text += f", waiting for {', '.join(running[:3])}"
    return text
