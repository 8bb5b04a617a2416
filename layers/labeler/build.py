"""Build the Lambda layer into the given folder, on any machine, with no Docker.

Python puts the processor in the name of a native module. The layer therefore holds each module for both of
Lambda's processors, and the runtime loads the right one. No deployment can pair the functions with the wrong
wheels.

Both `sam build` and `node-labeler package` run this script. SAM copies only this folder, so the script
imports nothing from the project.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
MACHINES = {"x86_64": 62, "aarch64": 183}
"""Each processor's number in an ELF header."""
GLIBC_MINORS = range(17, 35)
"""Lambda's python3.13 runs on Amazon Linux 2023, which has glibc 2.34."""

KEEP_ONLY = {
    "botocore/data": {"*.json", "*.json.gz", "autoscaling", "ec2", "eks", "secretsmanager", "sts"},
    "kubernetes": {"client", "utils"},
    "kubernetes/client/api": {"__init__.py"},
    "kubernetes/client/models": {"__init__.py"},
    "kubernetes/utils": {"_retry_base.py", "keepalive.py", "retry.py"},
}
REMOVE = ("bin", "_yaml", "yaml/*.so", "botocore/data/*/*/examples-1.json")
INSTALL_RECORDS = ("*.dist-info/INSTALLER", "*.dist-info/RECORD", "*.dist-info/REQUESTED")
"""pip writes these, and they vary with its version and with where it is installed."""
EMPTY = ("kubernetes/__init__.py", "kubernetes/utils/__init__.py")
"""As shipped, these import the whole package, with OAuth and WebSocket clients that we never call."""


def progress(step: str) -> None:
    print(step, file=sys.stderr, flush=True)


def install(machine: str, target: Path) -> None:
    platforms = [f"manylinux2014_{machine}", *(f"manylinux_2_{minor}_{machine}" for minor in GLIBC_MINORS)]
    # -P keeps a pip.py in the current folder from being run in pip's place.
    command = [sys.executable, "-P", "-m", "pip", "install", "--quiet", "--no-compile", "--no-deps"]
    command += ["--no-user", "--disable-pip-version-check", "--root-user-action=ignore"]
    command += ["--python-version=3.13", "--implementation=cp", "--abi=cp313"]
    command += ["--require-hashes", "--only-binary=:all:", *(f"--platform={each}" for each in platforms)]
    command += ["--target", str(target), "--requirement", str(HERE / "requirements.txt")]
    if subprocess.run(command, check=False).returncode:
        sys.exit(
            f"pip could not install the {machine} wheels, for the reason above. {sys.executable} needs pip, "
            "and a package index that serves the pinned files. Check the network, or set PIP_INDEX_URL."
        )


def prune(site: Path) -> None:
    unwanted = [path for pattern in REMOVE + INSTALL_RECORDS for path in site.glob(pattern)]
    for folder, patterns in KEEP_ONLY.items():
        unwanted += [path for path in (site / folder).iterdir() if not any(map(path.match, patterns))]
    for path in unwanted:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    for name in EMPTY:
        (site / name).write_text("")


def check_native_modules(site: Path) -> None:
    for module in site.rglob("*.so*"):
        for machine, number in MACHINES.items():
            twin = module.with_name(f"{module.name.partition('.')[0]}.cpython-313-{machine}-linux-gnu.so")
            if not twin.exists() or int.from_bytes(twin.read_bytes()[18:20], "little") != number:
                sys.exit(
                    f"{module.relative_to(site)} has no build for {machine}. Pin a version that has one."
                )


def compile_all(site: Path, python: str) -> None:
    # Lambda's file system is read-only, and its zip files lose the times that plain .pyc files rely on.
    command = [python, "-P", "-S", "-m", "compileall", "-q", "--invalidation-mode=unchecked-hash"]
    command += ["-d", "/opt/python", str(site)]
    # Settings such as PYTHONPYCACHEPREFIX and PYTHONOPTIMIZE would move the bytecode or change it.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    if subprocess.run(command, env=environment | {"PYTHONHASHSEED": "0"}, check=False).returncode:
        sys.exit("The layer did not compile.")


def build(site: Path, library: Path = HERE / "node_labeler", python: str | None = sys.executable) -> None:
    """Build the layer. `python` must be a Python 3.13, or None for a layer with no bytecode."""
    for machine in MACHINES:
        progress(f"Fetching the wheels for {machine} and verifying their hashes")
        with tempfile.TemporaryDirectory() as folder:
            install(machine, Path(folder))
            prune(Path(folder))
            shutil.copytree(folder, site, dirs_exist_ok=True)
    check_native_modules(site)
    shutil.copytree(library, site / "node_labeler", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    if python:
        progress("Compiling the layer for Python 3.13")
        compile_all(site, python)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Build the Lambda layer.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--library", type=Path, default=HERE / "node_labeler", help="the package to ship")
    parser.add_argument(
        "--python",
        default=sys.executable,
        help="the Python 3.13 that compiles the layer; leave it empty for no bytecode",
    )
    arguments = parser.parse_args()
    try:
        build(arguments.folder / "python", arguments.library, arguments.python or None)
    except OSError as error:
        sys.exit(f"{error}. Check the free space and your rights there.")
