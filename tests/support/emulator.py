"""MiniStack as a child process that listens on loopback alone."""

import ipaddress
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from node_labeler_cli.assets import ROOT
from node_labeler_cli.sandbox.account import ACCOUNT, REGION, aws_environment
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.processes import free_ports

PYTHON = ROOT / ".venv-ministack/bin/python"
START = ROOT / "tests/deploy/start_ministack.py"
FUNCTIONS_KEY = ACCOUNT
"""MiniStack gives every function the account's number as its access key."""

_LISTENING = "0A"


class MiniStack:
    def __init__(self, folder, sandbox_url):
        (self.port,) = free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder / "ministack.log"
        self._folder = folder
        self._sandbox_url = sandbox_url

    def environment(self, key):
        """EC2, Auto Scaling and EKS are the sandbox's, and every other service is MiniStack's."""
        return aws_environment(self.url, key) | {
            "AWS_ENDPOINT_URL_EC2": self._sandbox_url,
            "AWS_ENDPOINT_URL_AUTO_SCALING": self._sandbox_url,
            "AWS_ENDPOINT_URL_EKS": self._sandbox_url,
        }

    def __enter__(self):
        assert PYTHON.exists(), f"{PYTHON} is missing. Run these tests with make deploy."
        # It inherits nothing, so it can find no real account, and no program on a PATH.
        environment = self.environment(FUNCTIONS_KEY) | {
            "BIND_HOST": "127.0.0.1",  # The default is every address.
            "GATEWAY_PORT": str(self.port),
            "MINISTACK_HOST": "127.0.0.1",
            "MINISTACK_ACCOUNT_ID": ACCOUNT,
            "MINISTACK_REGION": REGION,
            "LAMBDA_EXECUTOR": "local",
            # If it found Docker, it would remove the containers of any other MiniStack.
            "DOCKER_HOST": f"unix://{self._folder}/no-docker",
            "IOT_MTLS_ENABLED": "0",  # This and SFTP would open ports of their own.
            "SFTP_ENABLED": "0",
            "HOME": str(self._folder),
            "PATH": str(self._folder),
            "TMPDIR": str(self._folder),
        }
        with self.log.open("wb") as output:
            self._child = subprocess.Popen(
                [PYTHON, START],
                env=environment,
                cwd=self._folder,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            wait_for(self._listens, "MiniStack", seconds=180)
            self.check_confined()
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *_):
        try:
            self.check_confined()
        finally:
            self._stop()

    def check_confined(self):
        """It and its functions run nothing but Python, have one port, and talk only to loopback."""
        programs, inodes = self._programs_and_sockets()
        assert programs == {PYTHON.resolve()}
        listening = set()
        for table in ("tcp", "tcp6", "udp", "udp6"):
            for local, remote, state, inode in _sockets(table):
                if inode not in inodes:
                    continue
                if state == _LISTENING:
                    listening.add((str(local[0]), local[1]))
                else:
                    assert remote[0].is_loopback, f"MiniStack has a socket from {local} to {remote}."
        assert listening == {("127.0.0.1", self.port)}

    def _programs_and_sockets(self):
        programs, inodes = set(), set()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # A process may end while we look.
                if os.getsid(int(process.name)) != self._child.pid:
                    continue
                programs.add((process / "exe").readlink())
                for descriptor in (process / "fd").iterdir():
                    with suppress(OSError):
                        inodes.add(str(descriptor.readlink()).removeprefix("socket:[").removesuffix("]"))
        return programs, inodes

    def _listens(self):
        assert self._child.poll() is None, f"MiniStack exited:\n{self.log.read_text()}"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _stop(self):
        with suppress(ProcessLookupError):
            os.killpg(self._child.pid, signal.SIGKILL)
        self._child.communicate()


def _sockets(table):
    path = Path("/proc/net", table)
    if table.endswith("6") and not path.exists():
        return
    for line in path.read_text().splitlines()[1:]:
        fields = line.split()
        yield _address(fields[1]), _address(fields[2]), fields[3], fields[9]


def _address(text):
    """The kernel prints an address as 32-bit words, each in the machine's byte order."""
    host, port = text.split(":")
    words = [int(host[start : start + 8], 16) for start in range(0, len(host), 8)]
    packed = b"".join(word.to_bytes(4, sys.byteorder) for word in words)
    return ipaddress.ip_address(packed), int(port, 16)
