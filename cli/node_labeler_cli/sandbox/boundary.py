"""Where calls from the product can be counted and interfered with."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial

from node_labeler_cli.sandbox.server import HttpReply, HttpRequest


@dataclass(frozen=True)
class BoundaryCall:
    action: str
    """The call's name as a policy would give it, such as `ec2:DescribeInstances` or `patch nodes`."""
    params: Mapping[str, str]
    request: HttpRequest


Forward = Callable[[], HttpReply]
Interceptor = Callable[[BoundaryCall, Forward], HttpReply]


@dataclass
class _Interception:
    pattern: str
    interceptor: Interceptor
    times: float


class Boundary:
    def __init__(self) -> None:
        self.calls: list[BoundaryCall] = []
        self._rules: list[_Interception] = []
        self._lock = threading.Lock()

    def intercept(self, pattern: str, interceptor: Interceptor, *, times: float = float("inf")) -> None:
        """Send the next calls that match to `interceptor`. Of several that match, the oldest is outermost."""
        self._rules.append(_Interception(pattern, interceptor, times))

    def count(self, pattern: str = "*") -> int:
        return sum(fnmatchcase(call.action, pattern) for call in self.calls)

    def heal(self) -> None:
        self._rules = []

    def cross(self, call: BoundaryCall, forward: Forward) -> HttpReply:
        self.calls.append(call)
        return self._through(self._rules[:], call, forward)

    def _through(self, rules: list[_Interception], call: BoundaryCall, forward: Forward) -> HttpReply:
        for index, rule in enumerate(rules):
            with self._lock:
                if rule.times < 1 or not fnmatchcase(call.action, rule.pattern):
                    continue
                rule.times -= 1
            return rule.interceptor(call, partial(self._through, rules[index + 1 :], call, forward))
        return forward()
