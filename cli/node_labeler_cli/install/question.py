"""Ask before `install` or `uninstall` writes anything."""

import sys

from node_labeler_cli.errors import CannotRun
from node_labeler_cli.terminal import note


def may_write(question: str, *, yes: bool, dry_run: bool) -> bool:
    """Return whether to go on. With no terminal to ask, only --yes is consent."""
    if dry_run:
        note("This was a dry run, so nothing was changed.")
        return False
    if yes:
        return True
    if not (sys.stdin and sys.stdin.isatty()):
        raise CannotRun("There is no terminal to ask, so nothing was changed. To go on, pass --yes.")
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() in {"y", "yes"}:
        return True
    note("Nothing was changed.")
    return False
