"""Run the build script that `sam build` runs, with whatever Python 3.13 this machine has."""

import os
import subprocess
import sys
from pathlib import Path

import node_labeler
from node_labeler_cli.assets import LAYER_BUILD
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.package.index import pip_environment
from node_labeler_cli.terminal import warn

_IDENTIFY = "import sys; print(sys.implementation.cache_tag, sys.version_info.releaselevel)"


def build_layer(folder: Path) -> None:
    python = find_compiler()
    if python is None:
        warn(
            "No Python 3.13 was found, so the layer will have no bytecode and cold starts will be slower. "
            "To compile it, put python3.13 on PATH or set LAMBDA_PYTHON to one."
        )
    command = [sys.executable, "-P", str(LAYER_BUILD), str(folder), f"--python={python or ''}"]
    command += [f"--library={Path(node_labeler.__file__).parent}"]
    if subprocess.run(command, env=pip_environment(), check=False).returncode:
        raise CannotRun("The layer could not be built, so nothing was written. The cause is printed above.")


def find_compiler() -> str | None:
    """Find a Python 3.13. Bytecode works only on the version that compiled it, and Lambda runs 3.13."""
    if chosen := os.environ.get("LAMBDA_PYTHON"):
        if not _is_lambdas(chosen):
            raise CannotRun(f"LAMBDA_PYTHON is {chosen}, which is not Python 3.13. Correct it or unset it.")
        return chosen
    return next(filter(_is_lambdas, (sys.executable, "python3.13", "python3")), None)


def _is_lambdas(python: str) -> bool:
    try:
        done = subprocess.run([python, "-I", "-c", _IDENTIFY], capture_output=True, check=False)
    except OSError:
        return False
    return done.stdout.split() == [b"cpython-313", b"final"]
