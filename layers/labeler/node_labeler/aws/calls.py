"""Make AWS calls that retry, end by a deadline, and fail with a message worth reading."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError, IncompleteReadError
from botocore.exceptions import ConnectionError as ConnectionFailed
from botocore.parsers import ResponseParserError

from node_labeler.reasons import Cause, Failure, Reason
from node_labeler.timing import CONNECT_SECONDS, CONNECTIONS, READ_SECONDS, Backoff, Deadline, Overdue

T = TypeVar("T")

# botocore's own retries know nothing of the Lambda's deadline, so `call` does the retrying.
CONFIG = Config(
    connect_timeout=CONNECT_SECONDS,
    read_timeout=READ_SECONDS,
    retries={"mode": "standard", "total_max_attempts": 1},
    max_pool_connections=CONNECTIONS,
    user_agent_extra="node-labeler",
)
ATTEMPTS = 8
AWS_RETRY = Backoff(first=0.2, longest=4, attempts=ATTEMPTS)

_THROTTLED = re.compile("Throttl|RequestLimitExceeded|TooManyRequests")
_BAD_CREDENTIALS = re.compile(
    "ExpiredToken|RequestExpired|InvalidClientTokenId|AuthFailure|UnrecognizedClient|Signature"
    "|(Invalid|MissingAuthentication)Token"
)
_NO_CREDENTIALS = re.compile("Credential|Token")
_DENIED = re.compile("AccessDenied|AuthorizationError|UnauthorizedOperation")


class AwsFailure(Failure):
    def __init__(self, message: str, code: str = "", cause: Cause | None = None) -> None:
        super().__init__(Reason.AWS_ERROR, message, cause)
        self.code = code


def ask_for_gzip(client: Any, *operations: str) -> None:
    """Have AWS compress these operations' replies. botocore neither asks for that nor decodes it."""

    def ask(request: Any, **_: object) -> None:
        request.headers["Accept-Encoding"] = "gzip"

    def decode(response_dict: dict[str, Any], **_: object) -> None:
        if response_dict["headers"].get("Content-Encoding", "").lower() == "gzip":
            try:
                response_dict["body"] = gzip.decompress(response_dict["body"])
            except (OSError, EOFError, zlib.error) as error:
                raise ResponseParserError(f"its compressed reply could not be read ({error})") from None

    for operation in operations:
        event = f"{client.meta.service_model.service_id.hyphenize()}.{operation}"
        client.meta.events.register(f"before-send.{event}", ask)
        client.meta.events.register_first(f"before-parse.{event}", decode)


def call(action: str, deadline: Deadline, send: Callable[[], T]) -> T:
    """Call `send`, and retry until the deadline.

    `action` is the call's IAM name, such as ec2:DescribeInstances.
    """
    failure = AwsFailure(f"There was no time left for {action}.", cause=Cause.OUT_OF_TIME)
    for attempt in deadline.attempts(AWS_RETRY):
        try:
            return deadline.run(send)
        except ClientError as error:
            failure = _refused(action, error)
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            if status < 500 and status != 429 and failure.cause is not Cause.AWS_THROTTLING:
                break
        except (ConnectionFailed, HTTPClientError, IncompleteReadError, ResponseParserError) as error:
            failure = AwsFailure(f"{action} got no answer: {error}.", cause=Cause.AWS_NETWORK)
        except Overdue:
            # An earlier attempt's error says more than a retry that was cut short.
            if not attempt:
                failure = AwsFailure(f"{action} did not finish in time.", cause=Cause.AWS_NETWORK)
            break
        except BotoCoreError as error:
            cause = Cause.AWS_CREDENTIALS if _NO_CREDENTIALS.search(type(error).__name__) else None
            problem = f"{action} could not be sent: {str(error).rstrip('.')}."
            raise AwsFailure(problem, cause=cause) from None
    raise failure


def pages(action: str, deadline: Deadline, method: Callable[..., T], **arguments: Any) -> Iterator[T]:
    """Yield every page.

    A page that fails raises an error, so that a partial list is never taken as complete.
    """
    while True:
        page: Any = call(action, deadline, lambda: method(**arguments))
        yield page
        if not page.get("NextToken"):
            return
        arguments["NextToken"] = page["NextToken"]


def _refused(action: str, error: ClientError) -> AwsFailure:
    detail = error.response.get("Error", {})
    code, text = detail.get("Code", ""), (detail.get("Message") or "").rstrip(".")
    problem = f"{action} failed with {code}: {text}."
    if _DENIED.search(code):
        fix = (
            f"Allow {action} for the caller, and check its permissions boundary and the organisation's SCPs."
        )
        return AwsFailure(f"{problem} {fix}", code)
    if "NextToken" in code or "PaginationToken" in code:
        return AwsFailure(
            f"{problem} AWS lost its place in the list, so it must be read from the start.", code
        )
    if _BAD_CREDENTIALS.search(code):
        return AwsFailure(problem, code, Cause.AWS_CREDENTIALS)
    return AwsFailure(problem, code, Cause.AWS_THROTTLING if _THROTTLED.search(code) else None)
