"""Fetch the programs that the sandbox runs, once, from conda-forge."""

import asyncio
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from node_labeler_cli.sandbox.errors import SandboxError

CONTROL_PLANE = ("kubernetes-server==1.34.3", "kubernetes-client==1.34.3", "etcd==3.4.16")
_PACKAGES = {
    "python3.13": ("python=3.13", "pip"),
    "tofu": ("opentofu==1.11.5",),
    "actionlint": ("actionlint==1.7.12",),
    "aws": ("awscli==2.36.47",),
    "terraform": (
        "terraform==1.15.5",
        "terraform-provider-aws==6.46.0",
        "terraform-provider-kubernetes==3.1.0",
    ),
}


def find(program: str) -> Path:
    """The program's path. A copy in KUBEBUILDER_ASSETS is used if there is one."""
    if (assets := os.environ.get("KUBEBUILDER_ASSETS")) and Path(assets, program).is_file():
        return Path(assets, program)
    return _prefix(_PACKAGES.get(program, CONTROL_PLANE)) / "bin" / program


def _prefix(specs: tuple[str, ...]) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "node-labeler")
    cache.mkdir(parents=True, exist_ok=True)
    prefix = cache / hashlib.sha256(" ".join(specs).encode()).hexdigest()[:12]
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "ready").exists():
            print(f"Fetching {', '.join(specs)} into {cache} (once)", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_install(specs, prefix))
            except Exception as error:  # rattler's errors share no base class.
                raise SandboxError(
                    f"Could not fetch {', '.join(specs)} from conda-forge: {error}\n"
                    "Check the network, or set KUBEBUILDER_ASSETS to a folder that holds these programs."
                ) from error
            if (python := prefix / "bin/python3.13").exists():
                # Lambda's standard library comes compiled; without this, cold starts would measure compiling.
                library = prefix / "lib/python3.13"
                subprocess.run(
                    [python, "-m", "compileall", "-qq", "-j0", library], capture_output=True, check=False
                )
            (prefix / "ready").touch()
    return prefix


async def _install(specs: tuple[str, ...], prefix: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    print(find(sys.argv[1]))
