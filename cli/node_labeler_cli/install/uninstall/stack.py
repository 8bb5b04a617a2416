"""Delete the stack, and wait for it and for its functions' network interfaces.

Lambda deletes those interfaces with the functions' role, up to 20 minutes after the functions. CloudFormation
keeps the role until they are gone only if whoever deletes the stack may describe network interfaces.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

from node_labeler_cli.errors import CannotRun
from node_labeler_cli.install.installations import Installations
from node_labeler_cli.session.account import Account
from node_labeler_cli.terminal import count

SECONDS_BETWEEN_LOOKS = 3
STACK_LOOKS = 1200
INTERFACE_LOOKS = 500

_FUNCTIONS = ("LaunchFunction", "SweepFunction")
_INTERFACE_PREFIX = "AWS Lambda VPC ENI-"


def is_protected(account: Account, name: str) -> bool:
    """A listing of all stacks does not say this."""
    described = _describe(account, name)
    return bool(described and described.get("EnableTerminationProtection"))


def delete_stack(account: Account, name: str, report: Callable[[str], None]) -> None:
    # An interrupted install may have left a deploy running, and an interrupted uninstall a deletion.
    if _settled(account, name, report) is None:
        return
    account.ask("cloudformation:DeleteStack", StackName=name)
    left = _settled(account, name, report)
    if left is not None:
        reason = left.get("StackStatusReason") or "CloudFormation gave no reason"
        raise CannotRun(
            f"The stack {name} is {left['StackStatus']}: {_failed_deletion(account, name) or reason}"
        )


def interface_patterns(account: Account, installations: Installations) -> list[str]:
    """Return patterns for the descriptions of the functions' interfaces, or none if there are none."""
    name = installations.stack_name
    stack = installations.stack
    patterns = [f"{_INTERFACE_PREFIX}{name}-{function}-*" for function in _FUNCTIONS]
    if stack is None:
        return patterns if _interfaces(account, patterns) else []
    if not stack.parameters.get("SubnetIds"):
        return []

    # CloudFormation shortens a long stack's name in the names of its functions.
    for function in _FUNCTIONS:
        reply = account.find(
            "cloudformation:DescribeStackResource", StackName=name, LogicalResourceId=function
        )
        if reply and (physical_id := reply["StackResourceDetail"].get("PhysicalResourceId")):
            patterns.append(f"{_INTERFACE_PREFIX}{physical_id}*")
    # This fails now, before anything is deleted, if we lack the right that CloudFormation will need.
    _interfaces(account, patterns)
    return patterns


def wait_for_interfaces(account: Account, patterns: Sequence[str], report: Callable[[str], None]) -> None:
    left: list[str] = []
    for _ in range(INTERFACE_LOOKS):
        left = _interfaces(account, patterns)
        if not left:
            return
        report(f"Lambda still has {count(len(left), 'network interface')}")
        time.sleep(SECONDS_BETWEEN_LOOKS)
    raise CannotRun(
        f"All else is removed, but Lambda has not deleted {', '.join(left)}. An interface that is in use "
        "serves another function with the same subnets and security groups, and can stay. Delete one that "
        "is available with aws ec2 delete-network-interface."
    )


def _interfaces(account: Account, patterns: Sequence[str]) -> list[str]:
    filters = [{"Name": "description", "Values": list(patterns)}]
    query = "NetworkInterfaces[].NetworkInterfaceId"
    return account.collect("ec2:DescribeNetworkInterfaces", query, Filters=filters)


def _describe(account: Account, name: str) -> Any:
    reply = account.find("cloudformation:DescribeStacks", StackName=name)
    if reply is None or reply["Stacks"][0]["StackStatus"] == "DELETE_COMPLETE":
        return None
    return reply["Stacks"][0]


def _settled(account: Account, name: str, report: Callable[[str], None]) -> Any:
    """Wait until CloudFormation is not working on the stack. Describe it, or return None if it is gone."""
    for _ in range(STACK_LOOKS):
        described = _describe(account, name)
        if described is None:
            return None
        status = described["StackStatus"]
        # A stack is in review until someone runs its first change set, which may be never.
        if status == "REVIEW_IN_PROGRESS" or not status.endswith("_IN_PROGRESS"):
            return described
        report(f"The stack is {status}")
        time.sleep(SECONDS_BETWEEN_LOOKS)
    raise CannotRun(f"CloudFormation is still working on the stack {name}. See its events in the console.")


def _failed_deletion(account: Account, name: str) -> str | None:
    """Return the latest reason why a resource could not be deleted. The stack's own only lists them."""
    query = "StackEvents[?ResourceStatus=='DELETE_FAILED']"
    for event in account.collect("cloudformation:DescribeStackEvents", query, StackName=name):
        if event["LogicalResourceId"] != name:
            return f"{event['LogicalResourceId']}: {event.get('ResourceStatusReason', '')}"
    return None
