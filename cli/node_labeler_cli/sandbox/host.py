"""Host a function as Lambda would: import it once, then invoke it for each line on standard input.

Run as a script, and it imports only the standard library, so that any Python can run it.
"""

import importlib.util
import json
import os
import queue
import resource
import sys
import threading
import time
import traceback
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

REPLY_PREFIX = "HOST REPLY "


class InvocationContext:
    def __init__(self, seconds: float) -> None:
        self.aws_request_id = str(uuid.uuid4())
        self._end = time.monotonic() + seconds

    def get_remaining_time_in_millis(self) -> int:
        return max(0, int((self._end - time.monotonic()) * 1000))


def load_handler(folder: Path) -> Callable[[object, InvocationContext], dict[str, Any]]:
    spec = importlib.util.spec_from_file_location("app", folder / "app.py")
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.handler  # type: ignore[no-any-return]


def _peak_megabytes() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # On Linux, ru_maxrss starts from the size of the parent process.
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _read(lines: "queue.SimpleQueue[str]") -> None:
    for line in sys.stdin:
        lines.put(line)
    os._exit(0)  # The sandbox has gone, even if we are in mid-invocation.


def main() -> None:
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_read, args=[lines], daemon=True).start()
    handler = load_handler(Path(sys.argv[1]))
    while True:
        job = json.loads(lines.get())
        started = time.process_time()
        try:
            reply: dict[str, Any] = {"response": handler(job["event"], InvocationContext(job["seconds"]))}
        except Exception:  # noqa: BLE001 - Lambda too reports any error and lives on.
            reply = {"error": traceback.format_exc()}
        reply |= {"cpu": time.process_time() - started, "megabytes": _peak_megabytes()}
        print(REPLY_PREFIX + json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
