"""Ask the launch function how it sees AWS and the cluster."""

import json
from dataclasses import dataclass
from typing import Any

from botocore.config import Config

from node_labeler.aws.calls import CONFIG, call
from node_labeler.flow.launch.events import PROBE_EVENT
from node_labeler_cli.session.account import NO_DEADLINE, Account, Stack


@dataclass(frozen=True)
class ProbeReply:
    crashed: bool
    answer: Any
    """The function's JSON, or after a crash, Lambda's description of the error."""


def invoke_probe(account: Account, stack: Stack) -> ProbeReply:
    client = account.session.client("lambda", config=CONFIG.merge(Config(read_timeout=90)))

    def invoke() -> Any:
        return client.invoke(FunctionName=stack.outputs["LaunchFunction"], Payload=json.dumps(PROBE_EVENT))

    reply = call("lambda:InvokeFunction", NO_DEADLINE, invoke)
    return ProbeReply(crashed=bool(reply.get("FunctionError")), answer=json.load(reply["Payload"]))
