"""Raw JSON requests to the API server, with retries, renewed credentials and a deadline.

The client's typed models are not used, because importing them adds seconds to a cold start.
"""

import json
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Protocol
from urllib.parse import urlencode

from kubernetes.client.exceptions import ApiException
from urllib3 import HTTPResponse
from urllib3.exceptions import HTTPError

from node_labeler.kube.client import make_client
from node_labeler.kube.errors import Retryable, Stale, is_failed_test, refusal, silence
from node_labeler.model import Access
from node_labeler.reasons import Cause, Failure, Reason
from node_labeler.timing import CONNECT_SECONDS, READ_SECONDS, Backoff, Deadline, Overdue

Json = dict[str, Any]

KUBE_RETRY = Backoff(first=0.1, longest=2)
"""The number of attempts depends on the kind of error."""


class AccessSource(Protocol):
    unauthorized_fix: str

    def get(self, deadline: Deadline) -> Access: ...
    def forget_credentials(self) -> None: ...
    def forget_server(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str
    query: Mapping[str, str | int] | None = None
    body: Json | list[Json] | None = None
    stream_seconds: float | None = None
    """For a watch, this is how long it may stay silent. It is None for any other request."""

    @property
    def content_type(self) -> str:
        if self.method != "PATCH":
            return "application/json"
        return (
            "application/json-patch+json" if isinstance(self.body, list) else "application/merge-patch+json"
        )


class Api:
    def __init__(self, source: AccessSource) -> None:
        self.source = source
        # Watches have a client of their own, so that the patch which follows one finds an open connection.
        self._client = lru_cache(maxsize=4)(lambda access, watching: make_client(access))

    def vpc_id(self, deadline: Deadline) -> str:
        return self.source.get(deadline).vpc_id

    def call(self, request: Request, deadline: Deadline, *, retry: bool = True) -> Json:
        """Send the request.

        Raises `Stale` if the object has changed or gone, and `Failure` for any other fault.
        """
        response = self._open(request, deadline, retry)
        with suppress(ValueError):
            if isinstance(parsed := json.loads(response.data), dict):
                return parsed
        server = self.source.get(deadline).server
        message = f"{server} did not answer with JSON. Check that it is the cluster's API server."
        raise Failure(Reason.CLUSTER_UNREACHABLE, message)

    def pages(self, path: str, query: Mapping[str, str | int], deadline: Deadline) -> Iterator[Json]:
        while True:
            page = self.call(Request("GET", path, query), deadline)
            if not {"items", "metadata"} <= page.keys():
                message = f"The answer to GET {path} was not a list. Check the cluster's server address."
                raise Failure(Reason.CLUSTER_UNREACHABLE, message)
            yield page
            if not page["metadata"].get("continue"):
                return
            query = {**query, "continue": page["metadata"]["continue"]}

    def stream(self, request: Request, until: Deadline, stop: Future[None] | None = None) -> Iterator[Json]:
        """Yield a watch's events.

        Stop without an error at `until`, when `stop` is done, or when the connection ends.
        """
        response = self._open(replace(request, stream_seconds=until.left), until, retry=True)
        # A read timeout starts afresh with every event, so only a timer can keep the deadline.
        timer = threading.Timer(until.left, _interrupt, [response])
        timer.daemon = True
        timer.start()
        if stop:
            stop.add_done_callback(lambda _: _interrupt(response))
        try:
            with suppress(HTTPError, ValueError):
                for line in response:
                    yield json.loads(line)
        finally:
            timer.cancel()
            response.close()

    def _open(self, request: Request, deadline: Deadline, retry: bool) -> HTTPResponse:
        waits = KUBE_RETRY.pauses()
        seen = Counter[str]()
        failure = Failure(
            Reason.CLUSTER_UNREACHABLE, "There was no time left to ask the API server.", Cause.OUT_OF_TIME
        )
        while not deadline.passed:
            try:
                return self._send(request, deadline)
            except Retryable as error:
                # An earlier attempt's error says more than a retry that the deadline cut short.
                if not (seen and deadline.passed):
                    failure = error
                seen[error.kind] += 1
                if not retry or seen[error.kind] >= error.attempts:
                    break
                if error.kind == "credentials":
                    self.source.forget_credentials()
                elif error.kind == "tls":
                    self.source.forget_server()
                else:
                    is_first_silence = error.kind in {"connection", "timeout"} and seen.total() == 1
                    if is_first_silence and request.stream_seconds is None:
                        # The cluster may have been made again, at a new address. A watch does not ask, since
                        # every waiting launch opens one again and again during an outage.
                        self.source.forget_server()
                    deadline.sleep(max(error.retry_after, next(waits)))
            except Failure as error:
                # A server that has just come back answers 403 until it has loaded RBAC.
                seen["starting"] += 1
                if error.cause is not Cause.CLUSTER_RIGHTS or not seen["connection"] or seen["starting"] > 8:
                    raise
                failure = error
                deadline.sleep(next(waits))
        raise Failure(failure.reason, failure.problem, failure.cause)

    def _send(self, request: Request, deadline: Deadline) -> HTTPResponse:
        access = self.source.get(deadline)
        watching = request.stream_seconds is not None
        client = self._client(replace(access, token=None), watching)
        url = f"{access.server.rstrip('/')}{request.path}?{urlencode(request.query or {})}".removesuffix("?")
        headers = {
            "Accept": "application/json",
            "Accept-Encoding": "identity" if watching else "gzip",
            "Content-Type": request.content_type,
            "User-Agent": "node-labeler",
        }
        if access.token:
            headers["Authorization"] = f"Bearer {access.token}"
        left = max(deadline.left, 0.01)
        timeouts = min(CONNECT_SECONDS, left), min(request.stream_seconds or READ_SECONDS, left)

        def exchange() -> HTTPResponse:
            reply = client.call_api(request.method, url, headers, request.body, _request_timeout=timeouts)
            if not (watching and 200 <= reply.status < 300):
                reply.read()  # type: ignore[no-untyped-call]
            return reply.response  # type: ignore[no-any-return]

        try:
            response = deadline.run(exchange)
        except (ApiException, HTTPError, Overdue) as error:
            raise silence(access.server, error, access.secret) from None
        if 200 <= response.status < 300:
            return response
        what, status, body = f"{request.method} {request.path}", response.status, response.data
        if isinstance(request.body, list) and is_failed_test(status, body):
            raise Stale(status, f"{what} found the object changed.")
        raise refusal(access.server, what, status, response.headers, body, self.source.unauthorized_fix)


def _interrupt(response: HTTPResponse) -> None:
    with suppress(OSError, RuntimeError, ValueError):  # The watch ended by itself just now.
        response.shutdown()
