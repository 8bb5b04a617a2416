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
EMPTY = ("kubernetes/__init__.py", "kubernetes/utils/__init__.py")
"""As shipped, these import the whole package, with OAuth and WebSocket clients that we never call."""


def install(machine: str, target: Path) -> None:
    platforms = [f"manylinux2014_{machine}", *(f"manylinux_2_{minor}_{machine}" for minor in GLIBC_MINORS)]
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--no-deps"]
    command += ["--require-hashes", "--only-binary=:all:", *(f"--platform={each}" for each in platforms)]
    command += ["--target", str(target), "--requirement", str(HERE / "requirements.txt")]
    if subprocess.run(command, check=False).returncode:
        sys.exit(
            f"pip could not install the {machine} wheels. {sys.executable} needs pip, and a package index."
        )


def prune(site: Path) -> None:
    unwanted = [path for pattern in REMOVE for path in site.glob(pattern)]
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
                sys.exit(f"{module.relative_to(site)} has no build for {machine}. Pin a version that has.")


def build(site: Path) -> None:
    for machine in MACHINES:
        with tempfile.TemporaryDirectory() as folder:
            install(machine, Path(folder))
            prune(Path(folder))
            shutil.copytree(folder, site, dirs_exist_ok=True)
    check_native_modules(site)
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
