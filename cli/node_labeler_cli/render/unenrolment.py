"""What `unenroll` tells the operator, as text or as JSON."""

from collections.abc import Sequence

from node_labeler.own_keys import GATE
from node_labeler_cli.groups import calls
from node_labeler_cli.groups.edit import Unenrolment
from node_labeler_cli.groups.shell import apply_command
from node_labeler_cli.options import Where
from node_labeler_cli.render.snippets.aws_cli import hook_removal
from node_labeler_cli.terminal import console, count, line, note, prose, warn


def show_refusal(places_with_gate: Sequence[str]) -> None:
    note(
        f"Refused: {' and '.join(places_with_gate)} still registers the gate, which would keep every pod off "
        f"new Nodes once nothing lifts it. First remove {GATE} from that user data, and make the "
        "group use the new version.",
        "red",
    )


def show_cautions(warnings: Sequence[str]) -> None:
    for warning in warnings:
        warn(warning)
    note("If you set the gate with an admission policy, make that policy's selector leave out this group.")


def unenrolment_json(result: Unenrolment, where: Where, cluster: str) -> dict[str, object]:
    return {
        "group": result.edit.group.name,
        "applied": result.applied,
        "release": result.released,
        "hook": result.hook.name if result.hook else None,
        "remove": result.edit.removed,
        "restore": result.edit.tags,
        "finish": _finishing_command(result, where, cluster),
    }


def show_unenrolment(result: Unenrolment, where: Where, cluster: str) -> None:
    if not result.hook and not result.edit.removed:
        note(f"{result.edit.group.name} has nothing to remove.")
    elif result.applied:
        _show_what_was_done(result)
    else:
        _show_script(result, where)

    finish = _finishing_command(result, where, cluster)
    if finish:
        # Without --apply, standard output is a script, and this command asks a question.
        out = console(stderr=not result.applied)
        prose(
            out,
            "If the group's Nodes should now lose the labeler's labels and taints, run this command. "
            "It shows each loss and asks first:",
        )
        out.print(line(f"  {finish}"))


def _show_what_was_done(result: Unenrolment) -> None:
    out = console()
    edit = result.edit
    removed = list(edit.removed)
    if result.hook:
        removed.insert(0, "the hook")
    released = count(len(result.released), "instance")
    prose(
        out, f"Unenrolled {edit.group.name}: released {released}, and removed {', '.join(removed)}.", "green"
    )
    for key, value in edit.tags.items():
        prose(out, f"Put back {key}={value}.", "green")


def _show_script(result: Unenrolment, where: Where) -> None:
    note(
        "Nothing was changed. Run this again with --apply, or run these commands while the group is not "
        "scaling out: deleting a hook abandons a launch that has just begun."
    )
    if result.hook:
        print(hook_removal(result.edit.group, result.hook, where), end="")
    print(calls.script(calls.change_tags(result.edit), where), end="")


def _finishing_command(result: Unenrolment, where: Where, cluster: str) -> str | None:
    if not result.edit.removed:
        return None
    return apply_command(where, cluster, result.edit.group.name)
