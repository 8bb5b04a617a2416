"""Build the Lambda layer into the given folder, on any machine, with no Docker.

Python names a native module after its processor, so the layer holds each for both of Lambda's and
the runtime picks its own. No deploy can then pair the functions with the wrong wheels.
"""

import compileall
import py_compile
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
MACHINES = ("x86_64", "aarch64")
GLIBC_MINORS = range(17, 35)
"""Lambda's python3.13 runs on Amazon Linux 2023, which has glibc 2.34."""


def install(machine: str, target: Path) -> None:
    platforms = [f"manylinux2014_{machine}", *(f"manylinux_2_{minor}_{machine}" for minor in GLIBC_MINORS)]
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--no-deps"]
    command += ["--require-hashes", "--only-binary=:all:", *(f"--platform={each}" for each in platforms)]
    command += ["--target", str(target), "--requirement", str(HERE / "requirements.txt")]
    if subprocess.run(command, check=False).returncode:
        sys.exit(
            f"pip could not install the {machine} wheels. {sys.executable} needs pip, and a package index."
        )


def build(site: Path) -> None:
    for machine in MACHINES:
        with tempfile.TemporaryDirectory() as folder:
            install(machine, Path(folder))
            shutil.copytree(folder, site, dirs_exist_ok=True)
    shutil.copytree(
        HERE / "node_labeler", site / "node_labeler", ignore=shutil.ignore_patterns("__pycache__")
    )
    # Lambda's file system is read-only, and its zip files lose the times that plain .pyc files rely on.
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    if not compileall.compile_dir(site, ddir="/opt/python", quiet=1, optimize=0, invalidation_mode=unchecked):
        sys.exit("The layer did not compile.")


if __name__ == "__main__":
    sys.pycache_prefix = None  # PYTHONPYCACHEPREFIX would send the bytecode outside the layer.
    build(Path(sys.argv[1], "python"))
