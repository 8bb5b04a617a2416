"""How `node-labeler check` copes with input past its limits, and with a big folder."""

import base64
import gzip
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.rig import BenchmarkRow, Rig
from node_labeler_cli.assets import ROOT

MEMORY_CAP = 2**29
_FLAG = b"kubelet --node-labels=node-role.kubernetes.io/web\n"


def _anchors() -> bytes:
    """YAML in which each anchor uses the one before it ten times."""
    text = "labels: &a0 x\n"
    for level in range(1, 30):
        uses = ", ".join([f"*a{level - 1}"] * 10)
        text += f"l{level}: &a{level} [{uses}]\n"
    return text.encode()


def _variables() -> bytes:
    """A script in which each variable uses the one before it ten times."""
    text = "#!/bin/sh\nV0=a=b\n"
    for level in range(1, 30):
        uses = ",".join([f"$V{level - 1}"] * 10)
        text += f'V{level}="{uses}"\n'
    return f"{text}kubelet --node-labels=$V29\n".encode()


def _packed_many_times() -> bytes:
    packed = _FLAG
    for _ in range(20):
        packed = base64.b64encode(gzip.compress(packed))
    return packed


def _nested_mime() -> bytes:
    header = b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n"
    return b"".join(header % (level, level) for level in range(9999)) + _FLAG


OVER_LIMITS: dict[str, tuple[Callable[[], bytes], str]] = {
    "size": (lambda: _FLAG * 200_000, "is over 4 MiB"),
    "gzip-bomb": (lambda: gzip.compress(b"0" * 2**26, 1) * 10, "unpacks to over"),
    "layers": (_packed_many_times, "layers"),
    "mime": (_nested_mime, "MIME"),
    "yaml-depth": (lambda: b"labels: " + b"[" * 10**6, "levels deep"),
    "hcl-depth": (lambda: b"locals {\n  labels = " + b"[" * 10**6, "levels deep"),
    "toml-depth": (lambda: b"[settings.kubernetes]\nlabels = " + b"[" * 10**6, "levels deep"),
    "shell-depth": (lambda: _FLAG + b"$(" * 10**6, "levels deep"),
    "anchors": (_anchors, "expands to over"),
    "variables": (_variables, "expands to over"),
    "values": (lambda: b"labels:\n" + b"- a\n" * 10**6, "expands to over"),
    "shell-values": (lambda: _FLAG + b"a b\n" * 10**6, "expands to over"),
    "results": (lambda: _FLAG * 5000, "results"),
}
"""For each limit, input that passes it and a word of the refusal."""


def checker(rig: Rig) -> list[BenchmarkRow]:
    folder = rig.sandbox.folder / "check"
    folder.mkdir()
    refusals = {}
    for name, (make, word) in OVER_LIMITS.items():
        (folder / name).write_bytes(make())
        seconds, output = _time(folder / name)
        refusals[name] = seconds if word in output else float("inf")
    slowest = max(refusals, key=refusals.__getitem__)

    for size in (20, 200):
        for copy in range(size):
            shutil.copytree(ROOT / "tests/cli/check/samples", folder / str(size) / str(copy))
    small, large = (min(_time(folder / size)[0] for _ in range(3)) for size in ("20", "200"))
    files = sum(path.is_file() for path in (folder / "200").rglob("*"))
    return [
        BenchmarkRow(
            f"`check` on {len(refusals)} inputs past its limits, in {MEMORY_CAP // 2**20} MiB",
            f"slowest refusal {refusals[slowest]:.2f} s ({slowest})",
            "within 2 s",
            met=refusals[slowest] <= 2,
        ),
        BenchmarkRow(
            f"`check` on {files:,} files",
            f"{large:.1f} s; {large / small:.1f} times as long as a tenth of them take",
            "at most 12 times",
            large <= 12 * small,
        ),
    ]


def _time(path: Path) -> tuple[float, str]:
    command = [str(Path(sys.executable).with_name("node-labeler")), "check", "--format=json", str(path)]
    cap = partial(resource.setrlimit, resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    return time.perf_counter() - started, done.stdout
