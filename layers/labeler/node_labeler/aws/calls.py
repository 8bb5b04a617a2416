"""Make AWS calls that retry, end by a deadline, and fail with a message worth reading."""

import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

from boto3 import Session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError, IncompleteReadError
from botocore.exceptions import ConnectionError as ConnectionFailed
from botocore.parsers import ResponseParserError

from node_labeler.reasons import Failure, Reason
from node_labeler.timing import Deadline, pauses

T = TypeVar("T")

READ_SECONDS = 8

# botocore's own retries know nothing of the Lambda's deadline, so `call` does the retrying.
CONFIG = Config(
    connect_timeout=2,
    read_timeout=READ_SECONDS,
    retries={"mode": "standard", "total_max_attempts": 1},
    max_pool_connections=16,
    user_agent_extra="node-labeler",
)
ATTEMPTS = 8

_THROTTLED = re.compile("Throttl|RequestLimitExceeded|TooManyRequests")
_BAD_CREDENTIALS = re.compile(
    "Expired|InvalidClientTokenId|AuthFailure|UnrecognizedClient|Signature|Credential|Token"
)
_CREDENTIALS_FIX = (
    " Renew the AWS credentials, with aws sso login for example, or choose others with --profile."
)
_DENIED = re.compile("AccessDenied|UnauthorizedOperation")
_deadline = ContextVar[Deadline]("deadline")


class AwsFailure(Failure):
    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(Reason.AWS_ERROR, message)
        self.code = code


def obey_deadlines(session: Session) -> None:
    """Make the session's future clients stop waiting for a reply when `call`'s deadline comes."""

    def shorten_timeout(context: dict[str, Any], **_: object) -> None:
        if (left := _deadline.get(Deadline()).left) < READ_SECONDS:
            context["read_timeout"] = max(0.5, left)

    session.events.register("before-call", shorten_timeout, unique_id="node-labeler-deadline")


def call(action: str, deadline: Deadline, send: Callable[[], T]) -> T:
    """`action` is the IAM name of the call, such as ec2:DescribeInstances."""
    failure = AwsFailure(f"There was no time left for {action}. The next sweep carries on.")
    waits = pauses(first=0.2, longest=4)
    for attempt in range(ATTEMPTS):
        if attempt:
            deadline.sleep(next(waits))
        if deadline.passed:
            break
        current = _deadline.set(deadline)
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
            fix = _CREDENTIALS_FIX if _BAD_CREDENTIALS.search(type(error).__name__) else ""
            raise AwsFailure(f"{action} could not be sent: {str(error).rstrip('.')}.{fix}") from None
        finally:
            _deadline.reset(current)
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
    elif _BAD_CREDENTIALS.search(code):
        fix = _CREDENTIALS_FIX
    elif _THROTTLED.search(code):
        fix = " The next sweep tries again; for large bursts, set the stack's BatchLaunches to true."
    return AwsFailure(f"{action} failed with {code}: {text}.{fix}", code)
