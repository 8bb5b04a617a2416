"""What `enroll` tells the operator."""

from collections.abc import Mapping, Sequence

from rich.console import Console

from node_labeler.settings import Settings
from node_labeler_cli.groups.advice import new_hook_notice, node_group_advice
from node_labeler_cli.groups.edit import GroupEdit
from node_labeler_cli.groups.shell import apply_command
from node_labeler_cli.groups.signs import owning_tool
from node_labeler_cli.options import Snippet, Where
from node_labeler_cli.terminal import console, count, line, note, prose, warn


def show_cautions(
    edit: GroupEdit, settings: Settings, *, writing: bool, format_given: bool, name_the_group: bool
) -> None:
    prefix = f"{edit.group.name}: " if name_the_group else ""
    notice = new_hook_notice(edit)
    if notice:
        note(prefix + notice)
    for warning in edit.warnings:
        warn(prefix + warning)

    tool = owning_tool(edit.group)
    has_owner = tool is not Snippet.AWS_CLI
    if has_owner and writing:
        warn(
            f"{prefix}{tool} manages this group, and may undo this. "
            "Run without --apply to print the configuration for that tool."
        )
    elif has_owner and not format_given:
        note(f"{prefix}The group's tags point to {tool}, which would undo an edit made outside that tool.")

    advice = node_group_advice(edit, settings)
    if advice:
        note(advice)


def show_skipped(reasons: Mapping[str, str]) -> None:
    for name, reason in reasons.items():
        note(f"Skipped {name}. {reason}", "yellow")


def show_enrolled(edit: GroupEdit) -> None:
    out = console()
    tags = count(len(edit.tags), "tag")
    prose(out, f"Enrolled {edit.group.name}: {tags} and {_hook_after(edit)}.", "green")
    for key, value in edit.tags.items():
        out.print(line(f"  set {key}={value}"))
    for key in edit.removed:
        out.print(line(f"  removed {key}"))


def show_how_to_approve(out: Console, edits: Sequence[GroupEdit], where: Where, cluster: str) -> None:
    prose(out, "The loss waits for approval. To finish, run this. It shows each loss, and asks:")
    names = [edit.group.name for edit in edits]
    out.print(line(f"  {apply_command(where, cluster, *names)}"))


def _hook_after(edit: GroupEdit) -> str:
    hook = edit.hook or edit.old_hook
    if hook is None:
        return "no hook"
    described = f"the hook {hook.name} ({hook.default_result})"
    if edit.hook_to_write:
        return described
    return f"{described}, which it already had"
