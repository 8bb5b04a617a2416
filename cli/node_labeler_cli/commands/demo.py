"""`node-labeler demo`: start the sandbox, and tell its story."""

import signal
import sys
from typing import Annotated

from typer import Option

from node_labeler_cli.exits import plain_errors

MISSING_EXTRA = (
    "The demo needs the sandbox extra ({module} is missing). In a checkout, run "
    "pip install '.[sandbox]'. From a wheel or a URL: pip install 'node-labeler[sandbox] @ <URL>'."
)


def demo(
    keep: Annotated[
        bool, Option("--keep", help="Keep the sandbox running as a playground until you press Ctrl-C.")
    ] = False,
) -> None:
    """Watch instances get labelled in an offline sandbox.

    \b
    Examples:
      node-labeler demo
      node-labeler demo --keep
    """
    # The sandbox is imported only now, since it is an optional extra and slow to load.
    from node_labeler_cli.errors import CannotRun
    from node_labeler_cli.terminal import console, note

    with plain_errors():
        note("Starting etcd, kube-apiserver and an offline AWS...")
        try:
            from node_labeler_cli.sandbox import Sandbox, SandboxError
            from node_labeler_cli.sandbox.demo import Story
            from node_labeler_cli.sandbox.playground import play
        except ModuleNotFoundError as error:
            raise CannotRun(MISSING_EXTRA.format(module=error.name)) from None

        # Leaving through an exception lets the sandbox stop its processes.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
        try:
            with Sandbox() as sandbox:
                Story(sandbox, console()).tell()
                if keep:
                    play(sandbox)
        except SandboxError as error:
            raise CannotRun(str(error)) from None
