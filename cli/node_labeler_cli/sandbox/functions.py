"""Run the real handlers, in this process or in one of their own."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from botocore.loaders import Loader

from node_labeler_cli.sandbox import host
from node_labeler_cli.sandbox.clock import SandboxClock
from node_labeler_cli.sandbox.errors import SandboxError

Json = dict[str, Any]

TIMEOUTS = {"launch": 900, "sweep": 55}
SCHEDULED = {"source": "aws.events", "detail-type": "Scheduled Event", "detail": {}}


_LOADER = Loader()
"""In-process functions share this, since each would otherwise parse AWS's API models again."""


def sqs_batch(events: Iterable[object]) -> Json:
    """Wrap the events in an SQS batch. Messages are numbered from 0, and a string is sent as it is."""
    bodies = [event if isinstance(event, str) else json.dumps(event) for event in events]
    return {
        "Records": [{"messageId": str(n), "eventSource": "aws:sqs", "body": b} for n, b in enumerate(bodies)]
    }


class Killed(SandboxError):
    """The function's process ended before it answered."""


@dataclass(frozen=True)
class Response:
    raw: Json

    @property
    def results(self) -> list[Json]:
        return list(self.raw["results"])

    @property
    def reasons(self) -> dict[str | None, str]:
        return {result["instance"]: result["reason"] for result in self.results}

    @property
    def only(self) -> Json:
        (result,) = self.results
        return result

    @property
    def reason(self) -> str:
        return str(self.only["reason"])

    @property
    def message(self) -> str:
        return str(self.only["message"])


class Function:
    """One warm execution environment."""

    def __init__(self, name: str) -> None:
        self._timeout = TIMEOUTS[name]

    def __call__(self, event: object = SCHEDULED, *, seconds: float | None = None) -> Response:
        """Invoke the function. `seconds` is the Lambda's timeout."""
        return Response(self._invoke(event, seconds or self._timeout))

    def start(self, event: object = SCHEDULED, *, seconds: float | None = None) -> Future[Response]:
        """Invoke it in the background."""
        future: Future[Response] = Future()

        def run() -> None:
            try:
                future.set_result(self(event, seconds=seconds))
            except Exception as error:  # noqa: BLE001 - handed on to whoever waits.
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future

    def _invoke(self, event: object, seconds: float) -> Json:
        raise NotImplementedError


class LocalFunction(Function):
    """A function that runs in this process. It starts quickly, and uses the sandbox's clock."""

    def __init__(self, name: str, folder: Path, environment: Mapping[str, str], clock: SandboxClock) -> None:
        super().__init__(name)
        with (
            mock.patch.dict(os.environ, environment, clear=True),
            mock.patch("node_labeler.runtime.system_clock", clock),
            mock.patch("botocore.session.create_loader", return_value=_LOADER),
        ):
            self._handler = host.load_handler(folder)

    def _invoke(self, event: object, seconds: float) -> Json:
        return dict(json.loads(json.dumps(self._handler(event, host.InvocationContext(seconds)))))


class ProcessFunction(Function):
    """A function that runs in its own process, on the real clock.

    It can be measured and killed, and its output is kept.
    """

    def __init__(
        self, name: str, folder: Path, environment: Mapping[str, str], python: Path | None = None
    ) -> None:
        super().__init__(name)
        # -S: a Python that was named sees only the layer on its PYTHONPATH.
        interpreter = [str(python), "-S"] if python else [sys.executable]
        self._child = subprocess.Popen(
            [*interpreter, "-P", "-B", host.__file__, str(folder)],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self._lock = threading.Lock()
        self.output: list[str] = []
        self.cpu_seconds = 0.0
        """This was measured during the last invocation."""
        self.peak_megabytes = 0.0

    @property
    def logs(self) -> list[Json]:
        return [line for line in self._json_lines if "_aws" not in line]

    @property
    def metrics(self) -> list[Json]:
        """The embedded metric documents."""
        return [line for line in self._json_lines if "_aws" in line]

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def close(self) -> None:
        self.kill()
        with self._lock, suppress(BrokenPipeError), self._child:
            pass

    @property
    def _json_lines(self) -> list[Json]:
        return [json.loads(line) for line in self.output if line.startswith("{")]

    def _invoke(self, event: object, seconds: float) -> Json:
        assert self._child.stdin is not None
        assert self._child.stdout is not None
        with self._lock:
            with suppress(BrokenPipeError):
                print(json.dumps({"event": event, "seconds": seconds}), file=self._child.stdin, flush=True)
            for line in self._child.stdout:
                if not line.startswith(host.REPLY_PREFIX):
                    self.output.append(line)
                    continue
                reply = json.loads(line.removeprefix(host.REPLY_PREFIX))
                self.cpu_seconds, self.peak_megabytes = reply["cpu"], reply["megabytes"]
                if "error" in reply:
                    raise SandboxError(f"The function raised:\n{reply['error']}")
                return dict(reply["response"])
        raise Killed("The function's process ended:\n" + "".join(self.output[-20:]))
