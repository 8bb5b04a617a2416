"""Ask before `install` or `uninstall` writes anything."""

from node_labeler_cli.errors import CannotRun
from node_labeler_cli.terminal import ask, can_ask, note


def may_write(question: str, *, yes: bool, dry_run: bool) -> bool:
    """Return whether to go on. With no terminal to ask, only --yes is consent."""
    if dry_run:
        note("This was a dry run, so nothing was changed.")
        return False
    if yes:
        return True
    if not can_ask():
        raise CannotRun("There is no terminal to ask, so nothing was changed. To go on, pass --yes.")
    if ask(question):
        return True
    note("Nothing was changed.")
    return False
