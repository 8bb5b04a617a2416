"""Raw JSON requests to the API server, with retries, renewed credentials and a deadline.

The client's typed models are left alone: importing them costs seconds of cold start.
"""

import json
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Protocol
from urllib.parse import urlencode

from kubernetes.client.api_client import ApiClient
from kubernetes.client.exceptions import ApiException
from urllib3 import HTTPResponse
from urllib3.exceptions import HTTPError

from node_labeler.kube.client import make_client
from node_labeler.kube.errors import Retryable, Stale, refusal, silence
from node_labeler.model import Access
from node_labeler.reasons import Failure, Reason
from node_labeler.timing import Deadline, pauses

Json = dict[str, Any]

CONNECT_SECONDS = 2
READ_SECONDS = 8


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
    """Set for a watch: how long it may stay silent."""

    @property
    def content_type(self) -> str:
        if self.method != "PATCH":
            return "application/json"
        return (
            "application/json-patch+json" if isinstance(self.body, list) else "application/merge-patch+json"
        )


class Api:
    def __init__(self, source: AccessSource) -> None:
        self._source = source
        self._client = lru_cache(maxsize=4)(_client)

    def vpc_id(self, deadline: Deadline) -> str:
        return self._source.get(deadline).vpc_id

    def call(self, request: Request, deadline: Deadline, *, retry: bool = True) -> Json:
        """Raises `Stale` if the object has changed or gone, and `Failure` for all else."""
        response = self._open(request, deadline, retry)
        with suppress(ValueError):
            if isinstance(parsed := json.loads(response.data), dict):
                return parsed
        server = self._source.get(deadline).server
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

    def stream(self, request: Request, until: Deadline) -> Iterator[Json]:
        """A watch's events. It ends quietly at `until`, or when the connection does."""
        response = self._open(replace(request, stream_seconds=until.left), until, retry=True)
        # A read timeout starts afresh with every event, so only a timer can keep the deadline.
        timer = threading.Timer(until.left, _interrupt, [response])
        timer.daemon = True
        timer.start()
        try:
            with suppress(HTTPError, ValueError):
                for line in response:
                    yield json.loads(line)
        finally:
            timer.cancel()
            response.close()

    def _open(self, request: Request, deadline: Deadline, retry: bool) -> HTTPResponse:
        waits = pauses(first=0.1, longest=2)
        seen = Counter[str]()
        failure = Failure(Reason.CLUSTER_UNREACHABLE, "There was no time left to ask the API server.")
        while not deadline.passed:
            try:
                return self._send(request, deadline)
            except Retryable as error:
                failure = error
                seen[error.kind] += 1
                if not retry or seen[error.kind] >= error.attempts:
                    break
                if error.kind == "credentials":
                    self._source.forget_credentials()
                elif error.kind == "tls":
                    self._source.forget_server()
                else:
                    deadline.sleep(max(error.retry_after, next(waits)))
        raise Failure(failure.reason, failure.message)

    def _send(self, request: Request, deadline: Deadline) -> HTTPResponse:
        access = self._source.get(deadline)
        watching = request.stream_seconds is not None
        client = self._client(replace(access, token=None), watching)
        url = (
            access.server.rstrip("/")
            + request.path
            + (f"?{urlencode(request.query)}" if request.query else "")
        )
        headers = {
            "Accept": "application/json",
            "Content-Type": request.content_type,
            "User-Agent": "node-labeler",
        }
        if access.token:
            headers["Authorization"] = f"Bearer {access.token}"
        left = max(deadline.left, 0.01)
        timeouts = min(CONNECT_SECONDS, left), min(request.stream_seconds or READ_SECONDS, left)
        try:
            reply = client.call_api(request.method, url, headers, request.body, _request_timeout=timeouts)
            if 200 <= reply.status < 300 and watching:
                return reply.response  # type: ignore[no-any-return]
            body = reply.read()  # type: ignore[no-untyped-call]
        except (ApiException, HTTPError) as error:
            raise silence(access.server, error) from None
        if 200 <= reply.status < 300:
            return reply.response  # type: ignore[no-any-return]
        what = f"{request.method} {request.path}"
        if reply.status == 422 and isinstance(request.body, list):
            raise Stale(422, f"{what} found the object changed.")  # How a JSON patch's failed test is told.
        raise refusal(access.server, what, reply.status, reply.headers, body, self._source.unauthorized_fix)


def _client(access: Access, watching: bool) -> ApiClient:
    """Watches get a pool of their own, so that the patch which follows one finds a warm connection."""
    return make_client(access)


def _interrupt(response: HTTPResponse) -> None:
    with suppress(OSError, RuntimeError, ValueError):  # The watch ended by itself just now.
        response.shutdown()
