"""How a command ends when it cannot run."""

from collections.abc import Iterator
from contextlib import contextmanager

import typer


@contextmanager
def plain_errors() -> Iterator[None]:
    """Show an error that the operator can act on with no traceback, and exit with 2."""
    from node_labeler_cli.errors import explain
    from node_labeler_cli.render.output import note

    try:
        yield
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        note(f"Error: {message}", "red")
        raise typer.Exit(2) from None
