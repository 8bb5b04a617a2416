"""Work on several instances at once, so that a slow or failing one never stops the rest."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import ParamSpec

P = ParamSpec("P")

THREADS = 8


class Workers:
    """A bug in one task is raised on exit, after every other task has had its turn."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(THREADS)
        self._tasks: list[Future[None]] = []

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._pool.shutdown(cancel_futures=kind is KeyboardInterrupt)
        if kind is None:
            for task in self._tasks:
                task.result()

    def start(self, task: Callable[P, None], *args: P.args, **kwargs: P.kwargs) -> None:
        self._tasks.append(self._pool.submit(task, *args, **kwargs))

    def wait(self) -> None:
        wait(self._tasks)
