"""The stack's alarms. They know of faults that only the functions meet, such as a crash."""

import re
from typing import Any

from node_labeler_cli.preview.model import Alarm
from node_labeler_cli.session.account import Account, Stack


def firing_alarms(account: Account, stack: Stack) -> list[Alarm]:
    alarms = []
    for name, each in described_alarms(account, stack, StateValue="ALARM").items():
        if each["StateValue"] == "ALARM":
            alarms.append(Alarm(name, each.get("AlarmDescription", "")))
    return alarms


def described_alarms(account: Account, stack: Stack, **filters: str) -> dict[str, Any]:
    """Return CloudWatch's description of each alarm, by its logical id."""
    found = account.collect(
        "cloudwatch:DescribeAlarms", "MetricAlarms", AlarmNamePrefix=f"{stack.name}-", **filters
    )
    # CloudFormation names an alarm STACK-LOGICALID-SUFFIX, and another stack's name may start with ours.
    # The Terraform module follows that form, with the suffix "terraform".
    ours = re.compile(rf"{re.escape(stack.name)}-([A-Z][A-Za-z]+Alarm)-\w+")
    alarms = {}
    for each in found:
        if named := ours.fullmatch(each["AlarmName"]):
            alarms[named[1]] = each
    return alarms
