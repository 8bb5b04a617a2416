"""Run every minute, and finish any work that the launch function did not."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from node_labeler.runtime import Runtime

runtime = Runtime()


def handler(event: object, context: LambdaContext) -> dict[str, Any]:
    return runtime.sweep(context)
