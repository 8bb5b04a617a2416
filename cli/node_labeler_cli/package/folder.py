"""Put a whole package into the user's folder, or leave the folder as it was."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from node_labeler_cli.errors import CannotRun
from node_labeler_cli.package.seal import is_sealed


def check(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder that cannot be written, or in which a file of someone else's would be replaced."""
    with _explained(folder):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise CannotRun(f"{nearest} is not a folder. Choose another --output.")
        if foreign := [name for name in names if _is_foreign(folder / name)]:
            raise CannotRun(
                f"{folder} holds {', '.join(foreign)}, which this command did not make or which changed "
                "since. Nothing was written. Move what is in the way, or choose another --output."
            )
        tempfile.TemporaryFile(dir=nearest).close()


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    check(folder, files)  # The folder may have changed while the layer was built.
    with _explained(folder), ExitStack() as undo:
        for path in reversed((folder, *folder.parents)):
            if not path.exists():
                path.mkdir()
                undo.callback(path.rmdir)
        # The files are staged on the same file system, so that each appears whole, by a rename.
        with tempfile.TemporaryDirectory(prefix=".node-labeler-", dir=folder) as staging:
            for name, data in files.items():
                Path(staging, name).write_bytes(data)
            _swap(Path(staging), folder, files)
        undo.pop_all()


def _swap(staging: Path, folder: Path, names: Iterable[str]) -> None:
    with ExitStack() as undo:
        for name in names:
            target, old = folder / name, staging / f"{name}.old"
            if target.exists():
                target.replace(old)
                undo.callback(old.replace, target)
            (staging / name).replace(target)
            undo.callback(target.unlink)
        undo.pop_all()


def _is_foreign(path: Path) -> bool:
    if not os.path.lexists(path):
        return False
    return path.is_symlink() or not path.is_file() or not is_sealed(path.read_bytes())


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotRun(
            f"Could not write to {folder}: {error.strerror}. Nothing was changed. "
            "Check your rights and the free space there, or choose another --output."
        ) from None
