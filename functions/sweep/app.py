"""Run every minute, and finish any work that the launch function did not."""

import gc
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from node_labeler.runtime import Runtime

# Each page from EC2 becomes a large, short-lived tree. At its default threshold, the collector
# spends a quarter of a large sweep's CPU walking those trees.
gc.set_threshold(200_000)

runtime = Runtime()


def handler(event: object, context: LambdaContext) -> dict[str, Any]:
    return runtime.sweep(context)
