"""`node-labeler demo`."""

import signal
import sys

from rich.console import Console


def run_demo() -> int:
    progress = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    progress.print("Starting etcd, kube-apiserver and an offline AWS...", style="dim")
    try:
        from node_labeler_sandbox import Sandbox, SandboxError
        from node_labeler_sandbox.demo import Story
    except ModuleNotFoundError as error:
        progress.print(MISSING_EXTRA.format(module=error.name))
        return 2
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        with Sandbox() as sandbox:
            Story(sandbox, Console()).tell()
    except SandboxError as error:
        progress.print(str(error))
        return 2
    return 0


MISSING_EXTRA = (
    "The demo needs the sandbox extra ({module} is missing). In a checkout, run: pip install '.[sandbox]'\n"
    "From a wheel or a URL, run: pip install 'node-labeler[sandbox] @ <that URL>'"
)
