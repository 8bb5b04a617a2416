"""Take our hook and our tags off a group. None of this needs the cluster."""

from node_labeler_cli.groups import calls
from node_labeler_cli.groups.edit import GroupEdit, Unenrolment
from node_labeler_cli.groups.hooks import GroupHooks
from node_labeler_cli.session.account import Account


def foresee_unenrolment(hooks: GroupHooks, edit: GroupEdit) -> Unenrolment:
    """Say what `unenrol` would do now."""
    name = edit.group.name
    hook = hooks.find(name)
    waiting = hooks.waiting(name) if hook else []
    return Unenrolment(edit=edit, hook=hook, released=waiting, applied=False)


def unenrol(account: Account, hooks: GroupHooks, edit: GroupEdit) -> Unenrolment:
    """Remove the hook first, so that no launch waits on a group that has lost its tags."""
    name = edit.group.name
    hook = hooks.find(name)
    released = hooks.remove(name, hook) if hook else []
    remove_tags(account, edit)
    return Unenrolment(edit=edit, hook=hook, released=released, applied=True)


def remove_tags(account: Account, edit: GroupEdit) -> None:
    """Put back the tags that `enroll` overwrote, and delete ours."""
    for call in calls.change_tags(edit):
        call.run(account)
