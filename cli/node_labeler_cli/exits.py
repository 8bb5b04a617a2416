"""How a command ends when it cannot run."""

import io
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import typer

BUG = "This is a bug in node-labeler. Please report it, with the traceback below."


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit with 2 on any error, since 1 means that something needs attention. Only a bug gets a traceback."""
    try:
        yield
    except (typer.Exit, typer.Abort, typer.BadParameter):
        raise  # Typer knows how to end for these.
    except BrokenPipeError:
        # Nobody reads the rest. Python would try once more to write it as it exits.
        sys.stdout = io.StringIO()
        raise typer.Exit(2) from None
    except Exception as error:  # noqa: BLE001 - whatever we did not foresee is reported as a bug.
        from node_labeler_cli.errors import explain
        from node_labeler_cli.terminal import note

        message = explain(error)
        note(f"Error: {message or BUG}", "red")
        if message is None:
            traceback.print_exception(error)
        raise typer.Exit(2) from None
