"""What a kubelet or a container runtime would change on a host that did not confine it."""

import stat
from contextlib import suppress
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
CGROUP_SETTINGS = (
    *("cgroup.subtree_control", "cpu.max", "cpu.weight", "memory.max", "pids.max"),
    *("cpu.cfs_quota_us", "cpu.shares", "memory.limit_in_bytes"),
)
# The first changes with every new process, and the second is a command.
NOT_SETTINGS = {"ns_last_pid", "stat_refresh"}


def read():
    """Give one line for each cgroup, cgroup setting and sysctl."""
    lines = []
    files = list(sysctls())
    for cgroup in cgroups():
        lines.append(f"{cgroup}/")
        files += [cgroup / name for name in CGROUP_SETTINGS]
    for file in files:
        with suppress(OSError):  # It does not exist here, or cannot be read.
            lines.append(f"{file} = {file.read_text().strip()}")
    return sorted(lines)


def sysctls():
    """The read-only ones are left out, since they are constants and counters."""
    for path in Path("/proc/sys").rglob("*"):
        if path.is_file() and path.stat().st_mode & stat.S_IWUSR and path.name not in NOT_SETTINGS:
            yield path


def cgroups():
    """Give each hierarchy's root, this process's own cgroups, and the children of both.

    A kubelet and runc make their cgroups there. Elsewhere, other programs' cgroups come and go.
    """
    parents = set()
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        root = CGROUPS / controllers.removeprefix("name=")
        if not controllers and (CGROUPS / "unified").is_dir():
            root = CGROUPS / "unified"
        parents |= {root, root / own.lstrip("/")}

    found = set()
    for parent in filter(Path.is_dir, parents):
        found |= {parent, *filter(Path.is_dir, parent.iterdir())}
    return found
