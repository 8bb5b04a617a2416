"""`node-labeler demo`."""

import signal
import sys

from node_labeler_cli.errors import CannotRun
from node_labeler_cli.output import console, note


def run_demo(*, keep: bool) -> None:
    note("Starting etcd, kube-apiserver and an offline AWS...")
    try:
        from node_labeler_sandbox import Sandbox, SandboxError
        from node_labeler_sandbox.demo import Story
        from node_labeler_sandbox.playground import play
    except ModuleNotFoundError as error:
        raise CannotRun(
            f"The demo needs the sandbox extra ({error.name} is missing). In a checkout, run "
            "pip install '.[sandbox]'. From a wheel or a URL: pip install 'node-labeler[sandbox] @ <URL>'."
        ) from None
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        with Sandbox() as sandbox:
            Story(sandbox, console()).tell()
            if keep:
                play(sandbox)
    except SandboxError as error:
        raise CannotRun(str(error)) from None
