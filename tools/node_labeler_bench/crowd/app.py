"""Stand in for Lambda's scaling: run each of many launch events in a thread, with a runtime of its own.

A process for each event would spend minutes of CPU on imports. The first invocation makes the runtimes, and
the second delivers the events.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

from aws_lambda_powertools.utilities.typing import LambdaContext
from botocore.loaders import Loader

from node_labeler.runtime import Runtime

# Each runtime would otherwise parse AWS's API models again.
mock.patch("botocore.session.create_loader", return_value=Loader()).start()

runtimes: list[Runtime] = []


def handler(job: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    if "runtimes" in job:
        runtimes.extend(Runtime() for _ in range(job["runtimes"]))
        return {}

    def invoke(runtime: Runtime, event: object) -> dict[str, Any]:
        started = time.monotonic()
        (result,) = runtime.launch(event, context)["results"]
        return {**result, "seconds": time.monotonic() - started}

    start = time.monotonic()
    invocations = []
    with ThreadPoolExecutor(len(runtimes)) as pool:
        for runtime, (second, event) in zip(runtimes, job["events"], strict=True):
            time.sleep(max(0, start + second - time.monotonic()))
            invocations.append(pool.submit(invoke, runtime, event))
    return {"results": [invocation.result() for invocation in invocations]}
