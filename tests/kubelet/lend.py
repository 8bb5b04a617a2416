"""Usage: lend.py PATH... -- COMMAND...

Root runs this in a mount namespace of its own. Root's Python and caches often lie in a folder that no other
user may enter. In this namespace alone, such a folder is replaced by one that holds only the named paths,
read-only. Nothing changes on the host, and the rest of that folder stays out of reach.
"""

import os
import stat
import subprocess
import sys
from pathlib import Path


def closed_folder_above(path):
    for folder in reversed(path.parents):
        if not folder.stat().st_mode & stat.S_IXOTH:
            return folder
    return None


def lend(paths):
    closed = {path: closed_folder_above(path) for path in paths}
    # A descriptor still leads to its file once the folder above is covered.
    descriptors = {path: os.open(path, os.O_PATH) for path in paths if closed[path]}
    for folder in {closed[path] for path in descriptors}:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder], check=True)

    for path, descriptor in descriptors.items():
        if path.exists():
            continue  # It came with a folder above it.
        source = Path(f"/proc/{os.getpid()}/fd/{descriptor}")
        path.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            path.mkdir()
        else:
            path.touch()
        subprocess.run(["mount", "--no-canonicalize", "--bind", "-o", "ro", source, path], check=True)


if __name__ == "__main__":
    divide = sys.argv.index("--")
    command = sys.argv[divide + 1 :]
    here = Path.cwd()
    os.umask(0o022)
    lend(sorted({Path(each) for each in sys.argv[1:divide]}))
    os.chdir(here)
    os.execvp(command[0], command)
