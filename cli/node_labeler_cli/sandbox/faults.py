"""Interceptors that make a boundary misbehave."""

import gzip
import json
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from xml.sax.saxutils import escape

from node_labeler_cli.sandbox.boundary import BoundaryCall, Forward, Interceptor
from node_labeler_cli.sandbox.server import HttpReply

FIRST_PAGE = "first-page"


def aws_error_reply(call: BoundaryCall, code: str, message: str, status: int = 400) -> HttpReply:
    """An error in the wire format of the call's service."""
    error = f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
    match call.action.partition(":")[0]:
        case "ec2":
            return HttpReply(status, f"<Response><Errors>{error}</Errors></Response>".encode())
        case "autoscaling" | "cloudformation" | "iam" | "sns" | "sts":
            return HttpReply(status, f"<ErrorResponse>{error}</ErrorResponse>".encode())
        case _:
            body = json.dumps({"__type": code, "message": message})
            return HttpReply(status, body.encode(), {"x-amzn-ErrorType": code})


def aws_error(code: str, message: str = "Injected fault", status: int = 400) -> Interceptor:
    return lambda call, _: aws_error_reply(call, code, message, status)


def throttle(call: BoundaryCall, _: Forward) -> HttpReply:
    code, status = {"ec2": ("RequestLimitExceeded", 503), "eks": ("TooManyRequestsException", 429)}.get(
        call.action.partition(":")[0], ("Throttling", 400)
    )
    return aws_error_reply(call, code, "Rate exceeded", status)


def empty_page(call: BoundaryCall, forward: Forward) -> HttpReply:
    """A first page with nothing on it but a token, as AWS may give."""
    if "NextToken" in call.params:
        return forward()
    name = call.params["Action"]
    content = f"<{name}Result><NextToken>{FIRST_PAGE}</NextToken></{name}Result>"
    if call.action.startswith("ec2:"):
        content = f"<nextToken>{FIRST_PAGE}</nextToken>"
    return HttpReply(200, f"<{name}Response>{content}</{name}Response>".encode())


def kube_status(code: int, message: str = "Injected fault", retry_after: int | None = None) -> Interceptor:
    body = json.dumps({"kind": "Status", "status": "Failure", "code": code, "message": message}).encode()
    return lambda *_: HttpReply(code, body, {"Retry-After": str(retry_after)} if retry_after else {})


def watch_expired(*_: object) -> HttpReply:
    """Reply with 410 Gone as a watch does, inside a response whose status is 200."""
    status = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old resource version"}
    return HttpReply(200, [json.dumps({"type": "ERROR", "object": status}).encode() + b"\n"])


def cut(*_: object) -> HttpReply:
    raise ConnectionResetError


def cut_reply(_: BoundaryCall, forward: Forward) -> HttpReply:
    """The call takes effect, but the caller gets half an answer."""
    reply = forward()

    def half() -> Iterator[bytes]:
        first = reply.body if isinstance(reply.body, bytes) else next(iter(reply.body), b"")
        yield first[: len(first) // 2] or b" "
        raise ConnectionResetError

    return replace(reply, body=half())


def hang(*_: object) -> HttpReply:
    time.sleep(120)
    raise ConnectionResetError


def trickle(bytes_per_second: int = 2048) -> Interceptor:
    """The reply comes slowly, but never pauses for long enough that a read from the socket times out."""
    size = max(1, bytes_per_second // 10)

    def slowly(body: bytes | Iterable[bytes]) -> Iterator[bytes]:
        for chunk in [body] if isinstance(body, bytes) else body:
            for start in range(0, len(chunk), size):
                time.sleep(size / bytes_per_second)
                yield chunk[start : start + size]

    def interceptor(_: BoundaryCall, forward: Forward) -> HttpReply:
        reply = forward()
        return replace(reply, body=slowly(reply.body))

    return interceptor


def first(action: Callable[[], object]) -> Interceptor:
    """Do something just before the call goes through, as a rival writer would."""

    def interceptor(_: BoundaryCall, forward: Forward) -> HttpReply:
        action()
        return forward()

    return interceptor


def then(action: Callable[[], object]) -> Interceptor:
    """Do something after the call has taken effect, but before the caller hears."""

    def interceptor(_: BoundaryCall, forward: Forward) -> HttpReply:
        reply = forward()
        action()
        return reply

    return interceptor


def edit_reply(edit: Callable[[str], str]) -> Interceptor:
    def interceptor(_: BoundaryCall, forward: Forward) -> HttpReply:
        reply = forward()
        assert isinstance(reply.body, bytes)
        if any(
            (name.lower(), value) == ("content-encoding", "gzip") for name, value in reply.headers.items()
        ):
            return replace(reply, body=gzip.compress(edit(gzip.decompress(reply.body).decode()).encode()))
        return replace(reply, body=edit(reply.body.decode()).encode())

    return interceptor
