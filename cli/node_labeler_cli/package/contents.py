"""The bytes of the package's files. They hold no time, owner or path of the machine that made them."""

import io
import re
import stat
import zipfile
from pathlib import Path

from node_labeler_cli.assets import FUNCTIONS, TEMPLATE
from node_labeler_cli.package import seal

NAMES = ("layer.zip", "launch.zip", "sweep.zip", "template.yaml")

_TEMPLATE_EDITS = {
    r"ContentUri: layers/labeler$": "ContentUri: layer.zip",
    r"CodeUri: functions/launch$": "CodeUri: launch.zip",
    r"CodeUri: functions/sweep$": "CodeUri: sweep.zip",
    r"^ +Metadata:\n( +Build\w+: .*\n)+": "",
}
_UNIX = 3


def assemble(layer: Path) -> dict[str, bytes]:
    """Return the content of each file in the package. `layer` is the folder that the build script filled."""
    return {
        "layer.zip": _zip(layer, "*"),
        "launch.zip": _zip(FUNCTIONS / "launch", "*.py"),
        "sweep.zip": _zip(FUNCTIONS / "sweep", "*.py"),
        "template.yaml": seal.sealed(_prebuilt(TEMPLATE.read_text(encoding="utf-8")).encode()),
    }


def _prebuilt(template: str) -> str:
    """The template is edited as text, which keeps its comments for whoever reviews it."""
    for pattern, replacement in _TEMPLATE_EDITS.items():
        template, matches = re.subn(pattern, replacement, template, flags=re.MULTILINE)
        if matches != 1:
            raise ValueError(f"template.yaml matches {pattern} {matches} times, instead of once.")
    return template


def _zip(folder: Path, pattern: str) -> bytes:
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob(pattern) if path.is_file()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name, date_time=(1980, 1, 1, 0, 0, 0))
            # Lambda reads the files as another user, whatever the umask was here.
            entry.create_system, entry.external_attr = _UNIX, (stat.S_IFREG | 0o644) << 16
            archive.writestr(entry, files[name].read_bytes(), zipfile.ZIP_DEFLATED)
        # A zip ends with its comment, so the seal takes the place of this one.
        archive.comment = bytes(seal.LENGTH)
    return seal.sealed(buffer.getvalue()[: -seal.LENGTH])
