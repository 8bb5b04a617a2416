"""Show which step is running, and for how long."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from node_labeler.reasons import printable
from node_labeler_cli.terminal import console, note


@contextmanager
def long_step(title: str) -> Iterator[Callable[[str], None]]:
    """Yield a function that says how far the step has come. A log gets one line for each change."""
    out = console(stderr=True)
    note(f"{title}...")
    display = Progress(
        SpinnerColumn("line"),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=out,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = display.add_task("")

    def report(detail: str) -> None:
        if not out.is_terminal and printable(detail) != display.tasks[0].description:
            note(f"  {detail}")
        display.update(task, description=printable(detail))

    if out.is_terminal:
        with display:
            yield report
    else:
        yield report
