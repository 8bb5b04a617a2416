"""`node-labeler enroll`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from node_labeler.reasons import Failure
from node_labeler_cli.errors import CannotRun, for_operator
from node_labeler_cli.groups import steps
from node_labeler_cli.groups.advice import apply_command, new_hook_notice, node_group_advice
from node_labeler_cli.groups.consent import confirm, count_losses
from node_labeler_cli.groups.edit import Edit, is_control_plane, owning_tool, plan_enrolment
from node_labeler_cli.groups.hook_choice import choose_hook
from node_labeler_cli.groups.inherited import Inheritance
from node_labeler_cli.groups.membership import groups_in_cluster
from node_labeler_cli.groups.target import Target, find_targets
from node_labeler_cli.options import Snippet, Where
from node_labeler_cli.preview.tag_limits import MAX_TAGS
from node_labeler_cli.render.output import console, count, line, note, prose, warn
from node_labeler_cli.render.snippets import render, render_all
from node_labeler_cli.session.account import NO_DEADLINE, Account


def run_enroll(
    where: Where,
    names: Sequence[str],
    asked: Mapping[str, Sequence[str]],
    output: Snippet | None,
    *,
    write: bool,
    hook: bool,
    autoscaler_tags: bool,
    default_result: str | None,
    yes: bool,
) -> int:
    """Enrol one group or several, and return the exit code. All are checked before any is written."""
    if default_result and not hook:
        raise CannotRun("--default-result is a setting of the hook. Leave out either it or --no-hook.")
    targets, several = find_targets(where, names), len(names) > 1
    first = targets[0]
    inheritance = Inheritance(first.account, first.settings)
    edits = [
        plan_enrolment(
            each.group,
            asked,
            each.settings.allow_protected,
            autoscaler_tags=autoscaler_tags,
            inherited=inheritance.of(each.group),
        )
        for each in targets
    ]
    edits = [
        replace(edit, old_hook=target.hooks.ours(target.group.name, NO_DEADLINE))
        for target, edit in zip(targets, edits, strict=True)
    ]
    edits = _with_hooks(targets, edits, default_result) if hook else _without_hooks(edits)
    for edit in edits:
        _show_warnings(edit, output, write=write, prefix=f"{edit.group.name}: " if several else "")
        if advice := node_group_advice(edit, first.settings):
            note(advice)

    if write:
        _check_tag_limit(edits)
        losses = count_losses(first, edits)
        if not confirm(first, edits, losses, yes=yes):
            note("Nothing was changed.")
            return 1
        _write_all(first.account, edits, quiet=output is Snippet.JSON)
        if any(each.waiting for each in losses.keys):
            out = console(stderr=output is Snippet.JSON)
            prose(out, "The loss waits for approval. To finish, run this. It shows each loss, and asks:")
            for edit in edits:
                out.print(line(f"  {apply_command(where, first.settings.cluster_name, edit.group.name)}"))
    if not write or output is Snippet.JSON:
        kinds = [output or owning_tool(edit.group) for edit in edits]
        place = where, first.settings.cluster_name, first.account.region
        print(render_all(edits, kinds, *place) if several else render(edits[0], kinds[0], *place), end="")
    return 0


def _with_hooks(targets: Sequence[Target], edits: Sequence[Edit], default_result: str | None) -> list[Edit]:
    workers = [each for each in targets if not is_control_plane(each.group.name, each.group.tags)]
    members = groups_in_cluster(workers)
    by_name = {edit.group.name: edit for edit in edits}
    for target in workers:
        name = target.group.name
        hook, warnings = choose_hook(
            target.settings,
            by_name[name].old_hook,
            default_result,
            answered=target.stack is not None and target.stack.works,
            in_cluster=name in members,
        )
        by_name[name] = replace(by_name[name], hook=hook, warnings=[*warnings, *by_name[name].warnings])
    return list(by_name.values())


def _without_hooks(edits: Sequence[Edit]) -> list[Edit]:
    stays = "The group already has the hook, which stays. To remove only the hook, run unenroll --keep-tags."
    return [replace(edit, warnings=[stays, *edit.warnings]) if edit.old_hook else edit for edit in edits]


def _show_warnings(edit: Edit, output: Snippet | None, *, write: bool, prefix: str) -> None:
    if notice := new_hook_notice(edit):
        note(prefix + notice)
    for warning in edit.warnings:
        warn(prefix + warning)
    if (tool := owning_tool(edit.group)) is Snippet.AWS_CLI:
        return
    if write:
        warn(
            f"{prefix}{tool} manages this group, and may undo this. "
            "Run without --apply to print the configuration for that tool."
        )
    elif output is None:
        note(f"{prefix}The group's tags point to {tool}, which would undo an edit made outside that tool.")


def _check_tag_limit(edits: Sequence[Edit]) -> None:
    for edit in edits:
        if edit.tag_count > MAX_TAGS:
            raise CannotRun(
                f"Nothing was changed: remove {count(edit.tag_count - MAX_TAGS, 'tag')} from "
                f"{edit.group.name} first, or pass --no-autoscaler-tags."
            )


def _write_all(account: Account, edits: Sequence[Edit], *, quiet: bool) -> None:
    names = [edit.group.name for edit in edits]
    for position, edit in enumerate(edits):
        try:
            _write(account, edit)
        except CannotRun as error:
            if len(edits) == 1:
                raise
            enrolled, left = ", ".join(names[:position]) or "none", ", ".join(names[position:])
            raise CannotRun(
                f"{edit.group.name}: {error} Enrolled: {enrolled}. Not enrolled: {left}."
            ) from None
        if not quiet:
            tags = count(len(edit.tags), "tag")
            prose(console(), f"Enrolled {edit.group.name}: {tags} and {_hook_after(edit)}.", "green")


def _hook_after(edit: Edit) -> str:
    if hook := edit.hook or edit.old_hook:
        return f"the hook {hook.name} ({hook.default_result})" + (
            "" if edit.hook_to_write else ", which it already had"
        )
    return "no hook"


def _write(account: Account, edit: Edit) -> None:
    group = edit.group
    written = False
    try:
        for step in [*steps.write_tags(edit), *steps.delete_tags(group.name, edit.removed)]:
            step.run(account)
            written = True
        if edit.hook_to_write:
            steps.put_hook(group.name, edit.hook_to_write).run(account)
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
