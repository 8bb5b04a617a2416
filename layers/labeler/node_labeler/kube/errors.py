"""Turn what went wrong with a request into a reason, a fix, and whether to try again."""

import json
from collections.abc import Mapping

from kubernetes.client.exceptions import ApiException
from urllib3.exceptions import NewConnectionError, SSLError
from urllib3.exceptions import TimeoutError as TimedOut

from node_labeler.reasons import Failure, Reason

_ATTEMPTS = {"credentials": 2, "tls": 2, "timeout": 2, "connection": 5, "busy": 8}
_NETWORK_FIX = (
    "If the endpoint is private, give the function SubnetIds in the cluster's VPC and SecurityGroupIds "
    "that the API server admits. If it is public, check its allowed CIDRs and the subnets' NAT gateway."
)


class Stale(Failure):
    """The object or list has changed, or gone, since it was read."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(Reason.CLUSTER_UNREACHABLE, message)
        self.status = status


class Retryable(Failure):
    def __init__(self, kind: str, reason: Reason, message: str, retry_after: float = 0) -> None:
        super().__init__(reason, message)
        self.kind = kind
        self.attempts = _ATTEMPTS[kind]
        self.retry_after = retry_after


def silence(server: str, error: Exception) -> Retryable:
    """For a request that got no HTTP answer."""
    unreachable = Reason.CLUSTER_UNREACHABLE
    if isinstance(error, ApiException | SSLError):
        detail = str(getattr(error, "reason", error)).splitlines()[-1]
        fix = "Check that the certificate authority and the server's name are this cluster's."
        return Retryable("tls", unreachable, f"TLS with {server} failed: {detail}. {fix}")
    if isinstance(error, TimedOut) and not isinstance(error, NewConnectionError):
        return Retryable("timeout", unreachable, f"The API server {server} timed out. {_NETWORK_FIX}")
    detail = str(error.__cause__ or error)
    return Retryable(
        "connection", unreachable, f"Cannot reach the API server {server}: {detail}. {_NETWORK_FIX}"
    )


def refusal(
    server: str, what: str, status: int, headers: Mapping[str, str], body: bytes, unauthorized_fix: str
) -> Failure:
    said = f"{server} answered {what} with {status}: {_server_message(body)}."
    if status == 401:
        return Retryable("credentials", Reason.UNAUTHORIZED, f"{said} {unauthorized_fix}")
    if status == 429 or status >= 500:
        wait = headers.get("Retry-After", "")
        message = f"{said} Check the API server's health and its admission webhooks."
        return Retryable("busy", Reason.CLUSTER_UNREACHABLE, message, int(wait) if wait.isdecimal() else 0)
    if status in {404, 409, 410}:
        return Stale(status, said)
    if status >= 400:
        fix = "Apply manifests/rbac.yaml. If an admission policy refused, exempt the group node-labeler."
        return Failure(Reason.FORBIDDEN, f"{said} {fix}")
    return Failure(Reason.CLUSTER_UNREACHABLE, f"{said} Check that it is the cluster's API server.")


def _server_message(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"]).rstrip(".")[:500]
    except (ValueError, KeyError, TypeError):
        # Not Kubernetes speaking, and a proxy's error page may echo the request's token.
        return "no Kubernetes status"
