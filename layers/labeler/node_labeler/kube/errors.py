"""Turn what went wrong with a request into a reason, a fix, and whether to try again."""

import json
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from kubernetes.client.exceptions import ApiException
from urllib3.exceptions import NewConnectionError, SSLError
from urllib3.exceptions import TimeoutError as TimedOut

from node_labeler.reasons import Cause, Failure, Reason
from node_labeler.timing import Overdue

_ATTEMPTS = {"credentials": 2, "tls": 2, "timeout": 2, "connection": 5, "busy": 8}
_TOO_LARGE = re.compile("request is too large|message larger than max")
"""etcd and its client say so in these words, which the API server passes on as a fault of its own."""
_THIS_MACHINE = frozenset({"127.0.0.1", "localhost", "0.0.0.0", "::1", "::"})


class Stale(Failure):
    """The object or list has changed, or gone, since it was read."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(Reason.CLUSTER_UNREACHABLE, message)
        self.status = status


class TooLarge(Failure):
    """The object has no room for the write."""


class Retryable(Failure):
    def __init__(
        self, kind: str, reason: Reason, message: str, retry_after: float = 0, cause: Cause | None = None
    ) -> None:
        super().__init__(reason, message, cause)
        self.kind = kind
        self.attempts = _ATTEMPTS[kind]
        self.retry_after = retry_after


def silence(server: str, error: Exception, secret: str = "") -> Retryable:
    """Explain a request that got no HTTP answer. `secret` is where the server's address came from."""
    unreachable = Reason.CLUSTER_UNREACHABLE
    if isinstance(error, ApiException | SSLError):
        detail = str(getattr(error, "reason", error)).splitlines()[-1]
        fix = "Check that the certificate authority and the server's name are this cluster's."
        return Retryable("tls", unreachable, f"TLS with {server} failed: {detail}. {fix}")
    if isinstance(error, TimedOut | Overdue) and not isinstance(error, NewConnectionError):
        return Retryable(
            "timeout", unreachable, f"The API server {server} timed out.", cause=Cause.CLUSTER_NETWORK
        )
    problem = f"Cannot reach the API server {server}: {error.__cause__ or error}."
    if secret and urlsplit(server).hostname in _THIS_MACHINE:
        fix = (
            f"That address works only on the control-plane machine itself. In the secret {secret}, "
            "set server to an address that other machines can reach."
        )
        return Retryable("connection", unreachable, f"{problem} {fix}")
    return Retryable("connection", unreachable, problem, cause=Cause.CLUSTER_NETWORK)


def refusal(
    server: str, what: str, status: int, headers: Mapping[str, str], body: bytes, unauthorized_fix: str
) -> Failure:
    said = f"{server} answered {what} with {status}: {_server_message(body)}."
    if status == 401:
        return Retryable("credentials", Reason.UNAUTHORIZED, f"{said} {unauthorized_fix}")
    if status == 413 or (status == 500 and _TOO_LARGE.search(said)):
        return TooLarge(Reason.FORBIDDEN, f"{said} Find what fills the Node, or replace its instance.")
    if status == 429 or status >= 500:
        wait = headers.get("Retry-After", "")
        message = f"{said} Check the API server's health and its admission webhooks."
        return Retryable("busy", Reason.CLUSTER_UNREACHABLE, message, int(wait) if wait.isdecimal() else 0)
    if status in {404, 409, 410}:
        return Stale(status, said)
    if status == 403:
        return Failure(Reason.FORBIDDEN, said, Cause.CLUSTER_RIGHTS)
    if status >= 400:
        fix = (
            "The request itself was refused. If an admission webhook or policy did that, exempt the group "
            "node-labeler from it, or change the tag that it objects to."
        )
        return Failure(Reason.FORBIDDEN, f"{said} {fix}")
    return Failure(Reason.CLUSTER_UNREACHABLE, f"{said} Check that it is the cluster's API server.")


def is_failed_test(status: int, body: bytes) -> bool:
    """Say whether a JSON patch failed one of its own tests. Any other 422 lists the causes of the refusal."""
    try:
        return status == 422 and not json.loads(body)["details"]["causes"]
    except (ValueError, KeyError, TypeError):
        return status == 422


def _server_message(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"]).rstrip(".")[:500]
    except (ValueError, KeyError, TypeError):
        # This reply is not from Kubernetes. It is not quoted, since a proxy's error page may repeat the
        # request's token.
        return "no Kubernetes status"
