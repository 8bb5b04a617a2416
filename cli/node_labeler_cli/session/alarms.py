"""The stack's alarms. They know of faults that only the functions meet, such as a crash."""

import re

from node_labeler_cli.preview.model import Alarm
from node_labeler_cli.session.account import Account, Stack


def firing_alarms(account: Account, stack: Stack) -> list[Alarm]:
    found = account.collect(
        "cloudwatch:DescribeAlarms", "MetricAlarms", AlarmNamePrefix=f"{stack.name}-", StateValue="ALARM"
    )
    # CloudFormation names an alarm STACK-LOGICALID-SUFFIX, and another stack's name may start with ours.
    # The Terraform module follows that form, with the suffix "terraform".
    ours = re.compile(rf"{re.escape(stack.name)}-([A-Z][A-Za-z]+Alarm)-\w+")
    alarms = []
    for each in found:
        named = ours.fullmatch(each["AlarmName"])
        if named and each["StateValue"] == "ALARM":
            alarms.append(Alarm(named[1], each.get("AlarmDescription", "")))
    return alarms
