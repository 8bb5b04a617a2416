"""`node-labeler enroll`."""

from collections.abc import Mapping, Sequence

from node_labeler.aws.hooks import LAUNCHING, Hook
from node_labeler.reasons import Failure
from node_labeler_cli.account import NO_DEADLINE, Account
from node_labeler_cli.enrolment import steps
from node_labeler_cli.enrolment.edit import MAX_TAGS, Edit, is_control_plane, owning_tool, plan_enrolment
from node_labeler_cli.enrolment.snippets import render
from node_labeler_cli.enrolment.target import Target, find_target
from node_labeler_cli.errors import CannotRun, for_operator
from node_labeler_cli.options import Snippet, Where
from node_labeler_cli.output import console, count, note, prose, warn

HOOK_TIMEOUT = 900


def run_enroll(
    where: Where, name: str, asked: Mapping[str, Sequence[str]], output: Snippet | None, *, write: bool
) -> None:
    target = find_target(where, name)
    settings, tool = target.settings, owning_tool(target.group)
    edit = plan_enrolment(target.group, _choose_hook(target), asked, settings.allow_protected)
    for warning in edit.warnings:
        warn(warning)

    hooked = not is_control_plane(edit.group.name, edit.group.tags)
    if write:
        if tool is not Snippet.AWS_CLI:
            warn(f"{tool} manages this group, and may undo this. Run without --apply for what to give it.")
        _write(target.account, edit, hooked=hooked)
    elif output is None and tool is not Snippet.AWS_CLI:
        note(f"The group's tags point to {tool}, which would undo an edit made behind its back.")
    if write and output is not Snippet.JSON:
        hook = f"the hook {edit.hook.name} ({edit.hook.default_result})" if hooked else "no hook"
        done = f"Enrolled {edit.group.name}: {count(len(edit.tags), 'tag')} and {hook}."
        prose(console(), done, "green")
    else:
        print(render(edit, output or tool, where, settings.cluster_name, target.account.region), end="")


def _choose_hook(target: Target) -> Hook:
    answered = target.stack is not None and target.stack.works
    old = target.hooks.ours(target.group.name, NO_DEADLINE)
    # A longer timeout was somebody's choice: under a shorter one, slow boots would be abandoned.
    timeout = max(HOOK_TIMEOUT, old.timeout if old else 0)
    hook = Hook(target.settings.hook_name, LAUNCHING, timeout, "ABANDON" if answered else "CONTINUE")
    if not answered:
        warn(
            f"No working stack serves {target.settings.cluster_name}, so the hook's default result is "
            "CONTINUE: ABANDON with nobody to answer is a relaunch loop. Until you deploy and enrol "
            f"again, each launch waits {timeout} s."
        )
    if old and old != hook:
        was, now = (f"{each.timeout} s and {each.default_result}" for each in (old, hook))
        warn(f"This changes the hook from {was} to {now}.")
    return hook


def _write(account: Account, edit: Edit, *, hooked: bool) -> None:
    group = edit.group
    if edit.tag_count > MAX_TAGS:
        raise CannotRun(
            f"Nothing was changed: remove {count(edit.tag_count - MAX_TAGS, 'tag')} from the group first."
        )
    written = False
    try:
        for step in [*steps.set_tags(group.name, edit.tags), *steps.delete_tags(group.name, edit.removed)]:
            step.run(account)
            written = True
        if hooked:
            steps.put_hook(group.name, edit.hook).run(account)
    except Failure as failure:
        outcome = _restore(account, edit) if written else "Nothing was changed."
        raise CannotRun(f"{for_operator(failure)} {outcome}") from None


def _restore(account: Account, edit: Edit) -> str:
    group = edit.group
    touched = [tag for tag in group.raw.get("Tags", []) if tag["Key"] in {*edit.tags, *edit.removed}]
    undo = []
    for propagate in (False, True):
        old = {tag["Key"]: tag.get("Value", "") for tag in touched if tag["PropagateAtLaunch"] == propagate}
        undo += steps.set_tags(group.name, old, propagate=propagate)
    try:
        for step in undo + steps.delete_tags(group.name, sorted(edit.tags.keys() - group.tags.keys())):
            step.run(account)
    except Failure:
        return "The new tags could not be taken back, and the hook is as it was. Run this again to finish."
    return "The group's tags have been put back as they were."
