"""`node-labeler enroll`."""

from collections.abc import Mapping, Sequence

from node_labeler.aws.hooks import LAUNCHING, Hook
from node_labeler.reasons import Failure
from node_labeler_cli.account import Account
from node_labeler_cli.enrolment import steps
from node_labeler_cli.enrolment.edit import MAX_TAGS, Edit, owning_tool, plan_enrolment
from node_labeler_cli.enrolment.snippets import render
from node_labeler_cli.enrolment.target import find_target
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.options import Snippet, Where
from node_labeler_cli.output import console, count, note, prose, warn

HOOK_TIMEOUT = 900


def run_enroll(
    where: Where, name: str, asked: Mapping[str, Sequence[str]], output: Snippet | None, *, write: bool
) -> None:
    target = find_target(where, name)
    settings, tool = target.settings, owning_tool(target.group)
    answered = target.stack is not None and target.stack.works
    hook = Hook(settings.hook_name, LAUNCHING, HOOK_TIMEOUT, "ABANDON" if answered else "CONTINUE")
    edit = plan_enrolment(target.group, hook, asked, settings.allow_protected)
    if not answered:
        warn(
            f"No working stack serves {settings.cluster_name}, so the hook's default result is CONTINUE: "
            "ABANDON with "
            "nobody to answer is a relaunch loop. Until you deploy and enrol again, "
            f"each launch waits {HOOK_TIMEOUT} s."
        )
    for warning in edit.warnings:
        warn(warning)

    if write:
        if tool is not Snippet.AWS_CLI:
            warn(f"{tool} manages this group, and may undo this. Run without --apply for what to give it.")
        _write(target.account, edit)
    elif output is None and tool is not Snippet.AWS_CLI:
        note(f"The group's tags point to {tool}, which would undo an edit made behind its back.")
    if write and output is not Snippet.JSON:
        done = (
            f"Enrolled {edit.group.name}: "
            f"{count(len(edit.tags), 'tag')} and the hook {hook.name} ({hook.default_result})."
        )
        prose(console(), done, "green")
    else:
        print(render(edit, output or tool, where, settings.cluster_name, target.account.region), end="")


def _write(account: Account, edit: Edit) -> None:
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
        steps.put_hook(group.name, edit.hook).run(account)
    except Failure as failure:
        outcome = _restore(account, edit) if written else "Nothing was changed."
        raise CannotRun(f"{failure.message} {outcome}") from None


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
