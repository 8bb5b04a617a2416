"""Show what an enrolment would take from serving Nodes, and ask before it does that or ends a trial."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from node_labeler.reasons import Failure
from node_labeler.tags.keys import is_ours
from node_labeler_cli.errors import CannotRun, explain
from node_labeler_cli.groups.edit import Edit
from node_labeler_cli.groups.preview import preview_losses
from node_labeler_cli.groups.target import Target
from node_labeler_cli.preview.edits import TagEdit
from node_labeler_cli.preview.losses import Losses
from node_labeler_cli.render.output import console, warn
from node_labeler_cli.render.text_losses import show_losses
from node_labeler_cli.session.groups import find_group


def count_losses(target: Target, edits: Sequence[Edit]) -> Losses:
    where = replace(target.account.where, cluster=target.settings.cluster_name)
    try:
        return preview_losses(where, {each.group.name: TagEdit(each.tags, each.removed) for each in edits})
    except (CannotRun, Failure) as error:
        warn(f"Could not read the cluster, so any losses were not counted. {explain(error)}")
        return Losses()


def confirm(target: Target, edits: Sequence[Edit], losses: Losses, *, yes: bool) -> bool:
    """Return whether to go on. Only a terminal is asked, so that a script never waits."""
    show_losses(console(stderr=True), losses)
    new_hooks = {edit.group.name: edit.hook for edit in edits if edit.hook and not edit.old_hook}
    # Whoever edits the tags of a group that is on a trial may only have forgotten --no-hook.
    ends_trial = any(edit.group.name in new_hooks and any(map(is_ours, edit.group.tags)) for edit in edits)
    if yes or not (losses or ends_trial) or not _on_terminal():
        return True
    hooks = "".join(f", and add a hook ({hook.default_result}) to {name}" for name, hook in new_hooks.items())
    print(f"Write these tags{hooks}? [y/N] ", end="", file=sys.stderr, flush=True)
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
