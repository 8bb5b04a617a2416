"""A small loopback HTTP server, which hands each request to one function."""

import json
import socket
import ssl
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass(frozen=True)
class HttpRequest:
    method: str
    target: str
    headers: Mapping[str, str]
    """The names of the headers are in lower case."""
    body: bytes


@dataclass(frozen=True)
class HttpReply:
    status: int
    body: bytes | Iterable[bytes] = b""
    headers: Mapping[str, str] = field(default_factory=dict)


def json_reply(body: object, headers: Mapping[str, str] | None = None) -> HttpReply:
    return HttpReply(200, json.dumps(body).encode(), headers or {})


class Server(ThreadingHTTPServer):
    """To cut a connection with no answer, raise `ConnectionError` from `respond`."""

    request_queue_size = 512

    def __init__(
        self, respond: Callable[[HttpRequest], HttpReply], tls: ssl.SSLContext | None = None
    ) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.tls = tls
        self.connections: set[socket.socket] = set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    @property
    def url(self) -> str:
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.server_port}"

    def finish_request(self, request: Any, client_address: Any) -> None:
        with (
            suppress(OSError),
            self.tls.wrap_socket(request, server_side=True) if self.tls else request as peer,
        ):
            self.connections.add(peer)
            try:
                super().finish_request(peer, client_address)
            finally:
                self.connections.discard(peer)

    def cut_connections(self) -> None:
        for peer in list(self.connections):
            with suppress(OSError):
                # This shuts down the socket below TLS. A TLS shutdown would leave the handler's thread
                # writing plain text.
                socket.socket.shutdown(peer, socket.SHUT_RDWR)

    def stop(self) -> None:
        self.shutdown()
        self.cut_connections()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.respond(HttpRequest(self.command, self.path, headers, body))
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            if name.lower() not in {"content-length", "transfer-encoding", "connection", "x-amz-crc32"}:
                self.send_header(name, value)
        if isinstance(reply.body, bytes):
            self.send_header("Content-Length", str(len(reply.body)))
            self.end_headers()
            self.wfile.write(reply.body)
            return
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in reply.body:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def log_message(self, format: str, *args: Any) -> None:
        pass
