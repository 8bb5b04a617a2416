"""Ask the launch function how it sees AWS and the cluster."""

import json
from typing import Any

from botocore.config import Config

from node_labeler.aws.calls import CONFIG, call
from node_labeler.flow.launch.events import PROBE_EVENT
from node_labeler_cli.session.account import NO_DEADLINE, Account, Stack


def invoke_probe(account: Account, stack: Stack) -> tuple[bool, Any]:
    """Return whether the function crashed, and its answer."""
    client = account.session.client("lambda", config=CONFIG.merge(Config(read_timeout=90)))
    function, payload = stack.outputs["LaunchFunction"], json.dumps(PROBE_EVENT)
    reply = call(
        "lambda:InvokeFunction", NO_DEADLINE, lambda: client.invoke(FunctionName=function, Payload=payload)
    )
    return bool(reply.get("FunctionError")), json.load(reply["Payload"])
