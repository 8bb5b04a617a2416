"""Read the files that the command was given."""

import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from node_labeler_cli.check.limits import MAX_BYTES
from node_labeler_cli.check.unpack import GZIP, encoding_of

SKIPPED_FOLDERS = frozenset({".git", ".terraform", ".aws-sam", "node_modules", "__pycache__"})
_GENERATED = frozenset({"pyvenv.cfg", "CACHEDIR.TAG"})
PROSE = frozenset({".md", ".rst", ".adoc"})


def read_paths(paths: Sequence[str]) -> Iterator[tuple[str, bytes | OSError]]:
    """Yield each file's name and content, to one byte past the limit, or why it could not be read."""
    for name in dict.fromkeys(paths):
        if name == "-":
            yield name, sys.stdin.buffer.read(MAX_BYTES + 1)
        elif os.path.isdir(name):  # noqa: PTH112 - Path.is_dir raises for some bad names.
            yield from _read_folder(name)
        else:
            yield name, _read(Path(name))


def _read_folder(folder: str) -> Iterator[tuple[str, bytes | OSError]]:
    errors: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=errors.append):
        folders[:] = sorted(set(folders) - SKIPPED_FOLDERS) if _GENERATED.isdisjoint(names) else []
        for path in (Path(parent, name) for name in sorted(names)):
            if path.suffix.lower() in PROSE or not path.is_file():  # A pipe would never end.
                continue
            content = head = _read(path)
            if isinstance(content, bytes) and content.startswith(GZIP):
                with suppress(zlib.error):  # An archive or a program is no text, even when it is unpacked.
                    head = zlib.decompressobj(31).decompress(content, 4096)
            if isinstance(head, OSError) or encoding_of(head) or head.startswith(GZIP):
                yield str(path), content
    yield from ((str(error.filename), error) for error in errors)


def _read(path: Path) -> bytes | OSError:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        return error
