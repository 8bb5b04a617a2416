"""Stand in for Lambda's scaling, with a thread in place of each process.

A process for each waiting launch would spend minutes of CPU on imports. The first invocation of this handler
makes the runtimes, and the second delivers the events.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

from aws_lambda_powertools.utilities.typing import LambdaContext
from boto3 import Session
from botocore.loaders import Loader

from node_labeler.runtime import Runtime

# Each runtime would otherwise parse AWS's API models again. It does not load EKS's until its first event.
mock.patch("botocore.session.create_loader", return_value=Loader()).start()
Session().client("eks")

idle: list[Runtime] = []


def handler(job: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    if "runtimes" in job:
        idle.extend(Runtime() for _ in range(job["runtimes"]))
        return {}

    start = time.monotonic()
    invocations = []
    with ThreadPoolExecutor(len(job["events"])) as pool:
        for second, event in job["events"]:
            due = start + second
            time.sleep(max(0, due - time.monotonic()))
            # As in Lambda, a runtime serves one event at a time, and a warm one is used before a cold one.
            runtime = idle.pop() if idle else Runtime()
            invocations.append(pool.submit(_invoke, runtime, event, context, due))
    return {"results": [invocation.result() for invocation in invocations]}


def _invoke(runtime: Runtime, event: object, context: LambdaContext, due: float) -> dict[str, Any]:
    """The duration counts from when the event was due, or a late start would shorten the wait for a Node."""
    (result,) = runtime.launch(event, context)["results"]
    idle.append(runtime)
    return {**result, "seconds": time.monotonic() - due}
