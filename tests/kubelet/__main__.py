"""Run the checks of `make kubelet` as an unprivileged user, in namespaces of their own.

Arguments go to pytest.
"""

import difflib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from node_labeler_cli.sandbox import binaries
from node_labeler_cli.sandbox.errors import SandboxError
from tests.kubelet import host_state

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
PACKAGES = {
    "containerd": "containerd",
    "ctr": "containerd",
    "runc": "runc",
    "busybox": "busybox-static",
    "unshare": "util-linux",
    "setpriv": "util-linux",
}
KUBERNETES = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl", "kubelet")

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=KILL"]
UNSHARE = [
    *("unshare", "--user", "--map-root-user", "--net", "--mount", "--pid", "--uts", "--ipc"),
    *("--fork", "--kill-child", "--mount-proc"),
]


def require_programs():
    if sys.platform != "linux":
        sys.exit("make kubelet needs Linux. Run it in a Linux virtual machine.")
    missing = {package for program, package in PACKAGES.items() if not shutil.which(program, path=PATH)}
    busybox = shutil.which("busybox", path=PATH)
    if busybox and is_dynamic(busybox):
        missing.add("busybox-static")
    if missing:
        names = " ".join(sorted(missing))
        sys.exit(f"make kubelet needs packages that are missing. On Debian, run: apt-get install {names}")


def is_dynamic(program):
    return subprocess.run(["ldd", program], capture_output=True).returncode == 0


def require_namespaces(isolate):
    probe = [*isolate, "mount", "-t", "tmpfs", "tmpfs", "/run"]
    done = subprocess.run(probe, env={"PATH": PATH}, cwd="/", capture_output=True, text=True)
    if done.returncode:
        sys.exit(
            f"make kubelet needs unprivileged user namespaces, and was refused: {done.stderr.strip()}\n"
            "Allow them with sysctl: user.max_user_namespaces must be above 0, and where they exist, "
            "kernel.unprivileged_userns_clone must be 1 and kernel.apparmor_restrict_unprivileged_userns 0. "
            "In a container, its seccomp and AppArmor profiles must allow unshare and mount."
        )


def lend(programs):
    """Give the start of a command that lets another user read Python, the checkout and these programs."""
    sources = [entry for entry in CHECKOUT.iterdir() if not entry.name.startswith(".")]
    paths = [sys.base_prefix, sys.prefix, *sources, *programs]
    return ["unshare", "--mount", sys.executable, HERE / "lend.py", *paths, "--"]


def main():
    is_root = os.geteuid() == 0
    isolate = [*AS_NOBODY, *UNSHARE] if is_root else UNSHARE
    require_programs()
    require_namespaces(isolate)
    try:
        programs = [binaries.find(name).absolute() for name in KUBERNETES]
    except SandboxError as error:
        sys.exit(str(error))
    if is_root:
        isolate = [*lend(programs), *isolate]

    pytest = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", HERE / "with_kubelet.py"]
    command = [*isolate, "sh", HERE / "inside.sh", *programs, "--", *pytest, *sys.argv[1:]]
    before = host_state.read()
    done = subprocess.run(command, env={"PATH": PATH, "LANG": "C.UTF-8"}, cwd=CHECKOUT)
    after = host_state.read()

    if before != after:
        changes = difflib.unified_diff(before, after, "before", "after", n=0, lineterm="")
        sys.exit("The host's cgroups or sysctls changed during the run:\n" + "\n".join(changes))
    print(f"The host's cgroups and sysctls are as they were ({len(after):,} compared).")
    sys.exit(done.returncode)


main()
