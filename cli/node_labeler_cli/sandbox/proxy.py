"""A TLS front for the API server, so that its calls can be interfered with as AWS's can."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from urllib.parse import parse_qsl, urlsplit

from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError

from node_labeler_cli.sandbox.boundary import Boundary, BoundaryCall
from node_labeler_cli.sandbox.certificates import Authority
from node_labeler_cli.sandbox.control_plane import ControlPlane
from node_labeler_cli.sandbox.faults import kube_status
from node_labeler_cli.sandbox.server import HttpReply, HttpRequest, Server

_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}


class Proxy(Boundary):
    def __init__(self, plane: ControlPlane) -> None:
        super().__init__()
        self._plane = plane
        self._expired: set[str] = set()
        self._counting = threading.Lock()
        self.bytes_sent = 0
        """This counts the bytes of reply bodies as they are sent, which may be compressed.

        A watch is counted as it streams.
        """
        self.authority = Authority()
        self._server = Server(self._respond, self.authority.server().server_context())
        self.url = self._server.url

    def present(self, authority: Authority, address: str = "127.0.0.1") -> None:
        """From now on, serve a certificate from this authority."""
        self.authority = authority
        self._server.tls = authority.server(address).server_context()
        self.cut_connections()

    def tokens(self) -> set[str]:
        return {call.request.headers.get("authorization", "") for call in self.calls}

    def expire_tokens(self) -> None:
        """Refuse every token seen so far. The API server itself would remember them for ten more seconds."""
        self._expired = self.tokens()

    def cut_connections(self) -> None:
        self._server.cut_connections()

    def stop(self) -> None:
        self._server.stop()

    def _respond(self, request: HttpRequest) -> HttpReply:
        url = urlsplit(request.target)
        query = dict(parse_qsl(url.query))
        call = BoundaryCall(_action(request.method, url.path, query), query, request)
        reply = self.cross(call, partial(self._forward, call))
        if isinstance(reply.body, bytes):
            return replace(reply, body=self._count(reply.body))
        return replace(reply, body=map(self._count, reply.body))

    def _count(self, chunk: bytes) -> bytes:
        with self._counting:
            self.bytes_sent += len(chunk)
        return chunk

    def _forward(self, call: BoundaryCall) -> HttpReply:
        request, watching = call.request, "watch" in call.params
        if request.headers.get("authorization") in self._expired:
            return kube_status(401, "Unauthorized")(call, lambda: HttpReply(401))
        headers = {name: value for name, value in request.headers.items() if name != "host"}
        try:
            response = self._plane.http.request(
                request.method,
                self._plane.url + request.target,
                body=request.body or None,
                headers=headers,
                preload_content=not watching,
                decode_content=False,
            )
        except HTTPError as error:
            raise ConnectionResetError from error
        return HttpReply(response.status, _relay(response) if watching else response.data, response.headers)


def _action(method: str, path: str, query: Mapping[str, str]) -> str:
    """Name a request as RBAC does, such as `patch nodes`."""
    parts = path.split("/")
    if method == "GET" and parts[-2] in {"clusterroles", "clusterrolebindings"}:
        return f"get {parts[-2]}"
    names_one_node = parts[-2] == "nodes"
    resource = "nodes" if names_one_node else parts[-1]
    if method in _VERBS:
        verb = _VERBS[method]
    elif "watch" in query:
        verb = "watch"
    elif names_one_node:
        verb = "get"
    else:
        verb = "list"
    return f"{verb} {resource}"


def _relay(response: BaseHTTPResponse) -> Iterator[bytes]:
    try:
        yield from response.stream(decode_content=False)
    except HTTPError as error:
        raise ConnectionResetError from error
    finally:
        response.close()
