"""Find what an enrolment would take from serving Nodes, and ask before it does that or ends a trial."""

from collections.abc import Sequence
from dataclasses import replace

from node_labeler.reasons import Failure
from node_labeler.tags.keys import is_ours
from node_labeler_cli.errors import CannotRun, explain
from node_labeler_cli.groups.edit import GroupEdit
from node_labeler_cli.preview.build import build_preview
from node_labeler_cli.preview.edits import TagEdit, propose_for_groups
from node_labeler_cli.preview.losses import Losses
from node_labeler_cli.preview.selection import Selection
from node_labeler_cli.session.account import Account
from node_labeler_cli.session.groups import read_again
from node_labeler_cli.session.session import Session
from node_labeler_cli.terminal import ask, can_ask, warn


def count_losses(session: Session, edits: Sequence[GroupEdit]) -> Losses:
    """Preview the edits as `plan` would. A cluster that is down only warns, since tags do not need it."""
    tag_edits = {edit.group.name: TagEdit(edit.tags, edit.removed) for edit in edits}
    try:
        session.connect()
        reading = session.read(Selection(groups=list(tag_edits)))
        as_deployed = replace(reading.settings, approves_every_loss=not session.has_brake)
        reading = replace(reading, settings=as_deployed)
        preview = build_preview(reading, propose_for_groups(tag_edits, reading), session.details)
    except (CannotRun, Failure) as error:
        warn(f"Could not read the cluster, so any losses were not counted. {explain(error)}")
        return Losses()
    return preview.losses


def confirm(account: Account, edits: Sequence[GroupEdit], losses: Losses) -> bool:
    """Return whether to go on. Only a terminal is asked, so that a script never waits."""
    needs_a_question = bool(losses) or any(_ends_a_trial(edit) for edit in edits)
    if not needs_a_question or not can_ask():
        return True
    if not ask(_question(edits)):
        return False
    _refuse_if_tags_changed(account, edits)
    return True


def _ends_a_trial(edit: GroupEdit) -> bool:
    """Whoever edits a group that has our tags and no hook may only have forgotten --no-hook."""
    return edit.new_hook is not None and any(is_ours(key) for key in edit.group.tags)


def _question(edits: Sequence[GroupEdit]) -> str:
    question = "Write these tags"
    for edit in edits:
        if edit.new_hook:
            question += f", and add a hook ({edit.new_hook.default_result}) to {edit.group.name}"
    return f"{question}?"


def _refuse_if_tags_changed(account: Account, edits: Sequence[GroupEdit]) -> None:
    """The question may have stood for hours, and each edit was made from the tags as they were then."""
    for edit in edits:
        group = edit.group
        if read_again(account, group.name).tags != group.tags:
            raise CannotRun(
                f"The tags of {group.name} changed while you were deciding, so nothing was written. "
                "Run this again."
            )
