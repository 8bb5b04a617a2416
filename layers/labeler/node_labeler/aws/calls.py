"""Make AWS calls that retry, end by a deadline, and fail with a message worth reading."""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError, IncompleteReadError
from botocore.exceptions import ConnectionError as ConnectionFailed
from botocore.parsers import ResponseParserError

from node_labeler.reasons import Failure, Reason
from node_labeler.timing import Deadline, pauses

T = TypeVar("T")

# botocore's own retries know nothing of the Lambda's deadline, so `call` does the retrying.
CONFIG = Config(
    connect_timeout=2,
    read_timeout=8,
    retries={"mode": "standard", "total_max_attempts": 1},
    max_pool_connections=16,
    user_agent_extra="node-labeler",
)
ATTEMPTS = 8

_THROTTLED = re.compile("Throttl|RequestLimitExceeded|TooManyRequests")
_DENIED = re.compile("AccessDenied|UnauthorizedOperation")


class AwsFailure(Failure):
    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(Reason.AWS_ERROR, message)
        self.code = code


def call(action: str, deadline: Deadline, send: Callable[[], T]) -> T:
    """`action` is the IAM name of the call, such as ec2:DescribeInstances."""
    failure = AwsFailure(f"There was no time left for {action}. The next sweep carries on.")
    waits = pauses(first=0.2, longest=4)
    for attempt in range(ATTEMPTS):
        if attempt:
            deadline.sleep(next(waits))
        if deadline.passed:
            break
        try:
            return send()
        except ClientError as error:
            failure = _refused(action, error)
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            if status < 500 and status != 429 and not _THROTTLED.search(failure.code):
                break
        except (ConnectionFailed, HTTPClientError, IncompleteReadError, ResponseParserError) as error:
            fix = "A function in a VPC needs a NAT gateway or that service's VPC endpoint."
            failure = AwsFailure(f"{action} got no answer: {error}. {fix}")
        except BotoCoreError as error:
            raise AwsFailure(f"{action} could not be sent: {error}.", type(error).__name__) from None
    raise failure


def pages(action: str, deadline: Deadline, method: Callable[..., T], **arguments: Any) -> Iterator[T]:
    """Every page. One that fails raises, so that a short read is never taken for a whole one."""
    while True:
        page: Any = call(action, deadline, lambda: method(**arguments))
        yield page
        if not page.get("NextToken"):
            return
        arguments["NextToken"] = page["NextToken"]


def _refused(action: str, error: ClientError) -> AwsFailure:
    detail = error.response.get("Error", {})
    code, text = detail.get("Code", ""), (detail.get("Message") or "").rstrip(".")
    fix = ""
    if _DENIED.search(code):
        fix = (
            f" Allow {action} for the caller, and check its permissions boundary and the organisation's SCPs."
        )
    elif _THROTTLED.search(code):
        fix = " The next sweep tries again; for large bursts, set the stack's BatchLaunches to true."
    return AwsFailure(f"{action} failed with {code}: {text}.{fix}", code)
