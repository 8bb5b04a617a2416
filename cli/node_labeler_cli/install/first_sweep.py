"""Run one sweep at once, so that the Nodes and the alarms need not wait for the schedule."""

import json
import time
from collections.abc import Callable
from typing import Any

from botocore.config import Config

from node_labeler.aws.calls import CONFIG, call
from node_labeler.reasons import Reason
from node_labeler_cli.session.account import NO_DEADLINE, Account, Stack
from node_labeler_cli.session.alarms import firing_alarms

PAUSE_SECONDS = 5.0
ATTEMPTS = 12
ALARM_LOOKS = 36


def run_first_sweep(account: Account, stack: Stack, report: Callable[[str], None]) -> str | None:
    """Return why the sweep failed, if it did. A fault of one Node is left to the checks."""
    resource = account.ask(
        "cloudformation:DescribeStackResource", StackName=stack.name, LogicalResourceId="SweepFunction"
    )
    function = resource["StackResourceDetail"]["PhysicalResourceId"]
    has_entry = stack.parameters.get("CreateAccessEntry") == "true" and not stack.settings.off_eks

    failure = _sweep(account, function)
    for _ in range(ATTEMPTS - 1):
        # EKS takes a while to honour a new access entry.
        if not (has_entry and failure and failure["reason"] == Reason.UNAUTHORIZED):
            break
        report("Waiting until the cluster knows the functions' role")
        time.sleep(PAUSE_SECONDS)
        failure = _sweep(account, function)
    return failure["message"] if failure else None


def wait_for_sweep_alarm(account: Account, stack: Stack, report: Callable[[str], None]) -> None:
    """A new stack's alarm fires until CloudWatch has counted a sweep, which takes a minute or two."""
    for _ in range(ALARM_LOOKS):
        if all(alarm.name != "SweepAlarm" for alarm in firing_alarms(account, stack)):
            return
        report("Waiting until CloudWatch has counted it")
        time.sleep(PAUSE_SECONDS)


def _sweep(account: Account, function: str) -> dict[str, str] | None:
    client = account.session.client("lambda", config=CONFIG.merge(Config(read_timeout=90)))
    reply: Any = call(
        "lambda:InvokeFunction", NO_DEADLINE, lambda: client.invoke(FunctionName=function, Payload="{}")
    )
    answer = json.load(reply["Payload"])
    if reply.get("FunctionError"):
        return {"reason": "", "message": f"The function crashed: {answer.get('errorMessage')}"}
    for result in answer["results"]:
        is_about_the_sweep = not result["instance"] and not result["node"]
        if is_about_the_sweep and Reason(result["reason"]).is_fault:
            return dict(result)
    return None
