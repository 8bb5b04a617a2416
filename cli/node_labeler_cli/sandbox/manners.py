"""What real AWS does and moto does not: it limits calls, takes time to answer, and compresses on request."""

import gzip
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from node_labeler_cli.sandbox.boundary import Boundary, BoundaryCall, Forward, Interceptor
from node_labeler_cli.sandbox.faults import throttle
from node_labeler_cli.sandbox.server import HttpReply, HttpRequest

LIKE_AWS = {
    "ec2:*": (20, 100, 0.1),
    "autoscaling:*": (20, 40, 0.05),
    "eks:DescribeCluster": (10, 10, 0.1),
    "eks:DescribeNodegroup": (10, 10, 0.1),
    "secretsmanager:*": (100, 100, 0.02),
}
"""For each API: its calls a second, its burst, and the seconds that a call takes.

Only EC2's limits and the rate for node groups are known. The other figures are guesses.
"""


class RateLimit:
    """An interceptor that throttles by a token bucket, which starts full."""

    def __init__(self, a_second: float, burst: float, now: Callable[[], float] = time.monotonic) -> None:
        self._a_second, self._burst, self._now = a_second, burst, now
        self._tokens, self._filled = burst, now()
        self._lock = threading.Lock()
        self.calls = self.throttled = 0

    def __call__(self, call: BoundaryCall, forward: Forward) -> HttpReply:
        return forward() if self.admits() else throttle(call, forward)

    def admits(self) -> bool:
        """Count a call, and take a token for it if there is one."""
        with self._lock:
            now = self._now()
            self._tokens = min(self._burst, self._tokens + (now - self._filled) * self._a_second)
            self._filled, admitted = now, self._tokens >= 1
            self._tokens -= admitted
            self.calls += 1
            self.throttled += not admitted
            return admitted


def latency(seconds: float) -> Interceptor:
    """Each call takes this long, moto's own time included."""

    def interceptor(_: BoundaryCall, forward: Forward) -> HttpReply:
        due = time.monotonic() + seconds
        reply = forward()
        time.sleep(max(0, due - time.monotonic()))
        return reply

    return interceptor


def behave_like_aws(cloud: Boundary) -> list[RateLimit]:
    """Give every API its rate limit and its latency, until the cloud is healed."""
    limits = []
    for pattern, (a_second, burst, seconds) in LIKE_AWS.items():
        limits.append(limit := RateLimit(a_second, burst))
        cloud.intercept(pattern, latency(seconds))
        cloud.intercept(pattern, limit)
    return limits


def compressed_if_asked(request: HttpRequest, reply: HttpReply) -> HttpReply:
    """A reply that already names its encoding, whether truly or not, stays as it is."""
    if "gzip" not in request.headers.get("accept-encoding", "") or "Content-Encoding" in reply.headers:
        return reply
    body = gzip.compress(reply.body, 6) if isinstance(reply.body, bytes) else _chunk_by_chunk(reply.body)
    return replace(reply, body=body, headers={**reply.headers, "Content-Encoding": "gzip"})


def _chunk_by_chunk(chunks: Iterable[bytes]) -> Iterator[bytes]:
    packer = zlib.compressobj(wbits=16 + zlib.MAX_WBITS)
    for chunk in chunks:
        yield packer.compress(chunk) + packer.flush(zlib.Z_SYNC_FLUSH)
    yield packer.flush()
