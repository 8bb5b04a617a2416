"""Work on several instances at once, so that a slow or failing one never stops the rest."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

from node_labeler.reasons import Bug, Failure
from node_labeler.timing import Deadline

T = TypeVar("T")
R = TypeVar("R")

THREADS = 8


class Workers:
    """Runs tasks, and gives back a task's `Failure` as its result.

    A bug in one task becomes that task's failure too, and is raised on exit, after every other task has had
    its turn. So the heartbeats still go out, and the errors alarm still fires.
    """

    def __init__(self, executor: Callable[[int], Executor] = ThreadPoolExecutor) -> None:
        self._executor = executor
        self._pools: dict[str, Executor] = {}
        self.bugs: list[Exception] = []

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for pool in list(self._pools.values()):
            pool.shutdown(cancel_futures=kind is KeyboardInterrupt)
        if kind is None and self.bugs:
            raise self.bugs[0]

    def attempt(self, task: Callable[[], R]) -> R | Failure:
        """Run the task in this thread."""
        try:
            return task()
        except Exception as error:  # noqa: BLE001 - a bug is raised on exit.
            return self.failure_of(error)

    def failure_of(self, error: Exception) -> Failure:
        if isinstance(error, Failure):
            return error
        self.bugs.append(error)
        return Bug(error)

    def submit(self, task: Callable[[], R], pool: str = "writes", threads: int = 0) -> Future[R | Failure]:
        """Run the task in the named pool. Each pool has its own threads, so a stuck one blocks no other."""
        if pool not in self._pools:
            self._pools[pool] = self._executor(threads or THREADS)
        return self._pools[pool].submit(self.attempt, task)

    def map(
        self, task: Callable[[T], R], items: Iterable[T], pool: str = "writes", threads: int = 0
    ) -> Iterator[tuple[T, R | Failure]]:
        """Start the task on every item now, in order. The iterator gives each item with its result."""
        started = [(item, self.submit(partial(task, item), pool, threads)) for item in items]
        return ((item, future.result()) for item, future in started)


class Inbox:
    """Brings other threads' results to one loop, which is then the only one to change any state."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def post(self, handle: Callable[[T], None], value: T) -> None:
        self._calls.put(partial(handle, value))

    def when_done(self, task: Future[T], handle: Callable[[T], None]) -> None:
        task.add_done_callback(lambda _: self._calls.put(lambda: handle(task.result())))

    def handle_next(self, until: Deadline) -> None:
        """Handle one result, or return at `until` if none comes."""
        if call := until.timer.take(self._calls, until.left):
            call()
