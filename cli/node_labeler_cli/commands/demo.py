"""`node-labeler demo`."""

import signal
import sys

from node_labeler_cli.render.output import console, note

MISSING_EXTRA = (
    "The demo needs the sandbox extra ({module} is missing). In a checkout, run "
    "pip install '.[sandbox]'. From a wheel or a URL: pip install 'node-labeler[sandbox] @ <URL>'."
)


def run_demo(*, keep: bool = False) -> int:
    note("Starting etcd, kube-apiserver and an offline AWS...")
    try:
        from node_labeler_cli.sandbox import Sandbox, SandboxError
        from node_labeler_cli.sandbox.demo import Story
        from node_labeler_cli.sandbox.playground import play
    except ModuleNotFoundError as error:
        note(f"Error: {MISSING_EXTRA.format(module=error.name)}", "red")
        return 2
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        with Sandbox() as sandbox:
            Story(sandbox, console()).tell()
            if keep:
                play(sandbox)
    except SandboxError as error:
        note(f"Error: {error}", "red")
        return 2
    return 0
