"""Write enrolments. A group whose write fails gets its tags back, so that none is left half enrolled."""

from collections.abc import Callable, Sequence

from node_labeler.reasons import Failure
from node_labeler_cli.errors import CannotRun, for_operator
from node_labeler_cli.groups import calls
from node_labeler_cli.groups.edit import GroupEdit
from node_labeler_cli.preview.live_pools import propagated_keys
from node_labeler_cli.preview.tag_limits import MAX_TAGS
from node_labeler_cli.session.account import Account
from node_labeler_cli.terminal import count


def check_tag_limit(edits: Sequence[GroupEdit]) -> None:
    for edit in edits:
        excess = edit.tag_count - MAX_TAGS
        if excess > 0:
            raise CannotRun(
                f"Nothing was changed: remove {count(excess, 'tag')} from "
                f"{edit.group.name} first, or pass --no-autoscaler-tags."
            )


def write_enrolments(
    account: Account, edits: Sequence[GroupEdit], *, on_written: Callable[[GroupEdit], None] | None
) -> None:
    """Write one group after another, and stop at the first that fails."""
    names = [edit.group.name for edit in edits]
    for position, edit in enumerate(edits):
        try:
            _write(account, edit)
        except CannotRun as error:
            if len(edits) == 1:
                raise
            enrolled = ", ".join(names[:position]) or "none"
            left = ", ".join(names[position:])
            raise CannotRun(
                f"{edit.group.name}: {error} Enrolled: {enrolled}. Not enrolled: {left}."
            ) from None
        if on_written:
            on_written(edit)


def _write(account: Account, edit: GroupEdit) -> None:
    tags_changed = False
    try:
        for call in calls.change_tags(edit):
            call.run(account)
            tags_changed = True
        if edit.hook_to_write:
            calls.put_hook(edit.group.name, edit.hook_to_write).run(account)
    except Failure as failure:
        if tags_changed:
            outcome = _restore(account, edit)
        else:
            outcome = "Nothing was changed."
        raise CannotRun(f"{for_operator(failure)} {outcome}") from None


def _restore(account: Account, edit: GroupEdit) -> str:
    """Try to put the group's tags back, and say how that went."""
    try:
        for call in calls.change_tags(_reversed(edit)):
            call.run(account)
    except Failure:
        return "The new tags could not be taken back, and the hook is as it was. Run this again to finish."
    return "The group's tags have been put back as they were."


def _reversed(edit: GroupEdit) -> GroupEdit:
    """Return the edit that puts the group's tags back as they were."""
    group = edit.group
    touched = {*edit.tags, *edit.removed, *edit.interim_record}
    earlier = {key: value for key, value in group.tags.items() if key in touched}
    return GroupEdit(
        group=group,
        tags=earlier,
        removed=sorted(touched - earlier.keys()),
        propagated=propagated_keys(group.raw),
        interim_record=edit.interim_record,
    )
