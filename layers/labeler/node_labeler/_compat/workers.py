"""`Workers` as 0.1.0 had it, which starts tasks that have no result."""

from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from typing import ParamSpec

from node_labeler.flow import threads

P = ParamSpec("P")


class Workers(threads.Workers):
    def __init__(self, executor: Callable[[int], Executor] = ThreadPoolExecutor) -> None:
        super().__init__(executor)
        self._pools["tasks"] = executor(threads.THREADS)
        self._tasks: list[Future[None]] = []

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        super().__exit__(kind)
        for task in self._tasks if kind is None else []:
            task.result()

    def start(self, task: Callable[P, None], *args: P.args, **kwargs: P.kwargs) -> None:
        """Run a task. Whatever it raises is raised on exit."""
        self._tasks.append(self._pools["tasks"].submit(task, *args, **kwargs))

    def wait(self) -> None:
        wait(self._tasks)
