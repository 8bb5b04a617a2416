"""Show what an enrolment would take from serving Nodes, and ask before it does."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from node_labeler.reasons import Failure
from node_labeler_cli.enrolment.edit import Edit
from node_labeler_cli.enrolment.target import Target
from node_labeler_cli.errors import CannotRun, explain
from node_labeler_cli.groups import find_group
from node_labeler_cli.output import console, warn
from node_labeler_cli.preview import TagEdit, preview_losses, show_losses


def confirm_losses(target: Target, edits: Sequence[Edit], *, yes: bool) -> bool:
    """Return whether to go on. Only a terminal is asked, so that a script never waits."""
    where = replace(target.account.where, cluster=target.settings.cluster_name)
    try:
        losses = preview_losses(where, {each.group.name: TagEdit(each.tags, each.removed) for each in edits})
    except (CannotRun, Failure) as error:
        warn(f"Could not read the cluster, so any losses were not counted. {explain(error)}")
        return True
    if not losses:
        return True
    show_losses(console(stderr=True), losses)
    if yes or not _on_terminal():
        return True
    print("Write these tags? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in {"y", "yes"}:
        return False
    # The question may have stood for hours, and each edit was made from the tags as they were then.
    for group in (edit.group for edit in edits):
        if find_group(target.account, group.name, None).tags != group.tags:
            raise CannotRun(
                f"The tags of {group.name} changed while you were deciding, so nothing was written. "
                "Run this again."
            )
    return True


def _on_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty()
