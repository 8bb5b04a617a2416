"""Child processes that cannot outlive the sandbox."""

import os
import random
import signal
import socket
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

from node_labeler_cli.sandbox.errors import SandboxError

# Beside the program, a shell waits for our end of a pipe to close and then kills their process group.
# The kernel closes the pipe however we die, so this holds even for SIGKILL.
_TETHER = 'exec 3<&0; (read _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-'

# These lie below the ports that Linux and macOS hand out by themselves to any new socket.
_PORTS = range(20_000, 30_000)
_claims = ExitStack()


class Process:
    def __init__(self, program: Path, flags: Mapping[str, object], log: Path) -> None:
        self._name = program.name
        self._log = log
        command = ["/bin/sh", "-c", _TETHER, "sh", str(program), *(f"--{k}={v}" for k, v in flags.items())]
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
            )

    @property
    def pid(self) -> int:
        return self._child.pid

    def check(self) -> None:
        if self._child.poll() is not None:
            tail = "\n".join(self._log.read_text(errors="replace").splitlines()[-10:])
            raise SandboxError(f"{self._name} exited with {self._child.returncode}:\n{tail}")

    def stop(self) -> None:
        if self._child.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.communicate()


def free_ports(count: int) -> list[int]:
    """Return TCP ports that no other sandbox will take.

    They stay free until a program binds them, and while it restarts.
    """
    ports = list(islice(filter(_claim, random.SystemRandom().sample(_PORTS, len(_PORTS))), count))
    if len(ports) < count:
        raise SandboxError(
            f"Fewer than {count} ports from {_PORTS[0]} to {_PORTS[-1]} are free on 127.0.0.1. "
            "Stop what holds them, or raise the limit on open files."
        )
    return ports


def _claim(port: int) -> bool:
    """Claim a TCP port.

    The UDP port of the same number is the lock, and the kernel releases it when this process ends.
    """
    try:
        with ExitStack() as stack:
            lock = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            lock.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
            _claims.push(stack.pop_all())
    except OSError:
        return False
    return True
