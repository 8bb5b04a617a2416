"""`node-labeler unenroll`."""

from node_labeler.markers import GATE
from node_labeler_cli.account import NO_DEADLINE
from node_labeler_cli.check.findings import check_content
from node_labeler_cli.enrolment import steps, unhook
from node_labeler_cli.enrolment.edit import owning_tool, tags_to_remove
from node_labeler_cli.enrolment.target import Target, find_target
from node_labeler_cli.groups import user_data
from node_labeler_cli.options import Format, Snippet, Where
from node_labeler_cli.output import console, count, note, print_json, prose, warn


def run_unenroll(where: Where, name: str, output: Format, *, write: bool, keep_tags: bool) -> int:
    target = find_target(where, name)
    account, group = target.account, target.group
    if gated := [place for place, content in user_data(account, group) if check_content(content).has_gate]:
        note(
            f"Refused: {' and '.join(gated)} still registers the gate, which would keep every pod off "
            f"new Nodes once nothing lifts it. First remove {GATE} from that user data, and make the "
            "group use the new version.",
            "red",
        )
        if output is Format.JSON:
            print_json({"group": group.name, "refused": gated})
        return 1

    hook = target.hooks.ours(group.name, NO_DEADLINE)
    tags = [] if keep_tags else tags_to_remove(group, target.settings.allow_protected)
    _cautions(target, tags)
    released = [] if hook is None else unhook.remove_hook(target, hook) if write else unhook.waiting(target)
    untag = steps.delete_tags(group.name, tags)
    for step in untag if write else ():
        step.run(account)

    if output is Format.JSON:
        result = {"group": group.name, "applied": write, "release": released}
        print_json(result | {"hook": hook and hook.name, "remove": tags})
    elif not hook and not tags:
        note(f"{group.name} has nothing to remove.")
    elif write:
        removed = ", ".join([*(["the hook"] if hook else []), *tags])
        done = f"Unenrolled {group.name}: released {count(len(released), 'instance')}, and removed {removed}."
        prose(console(), done, "green")
    else:
        note(
            "Nothing was changed. Run this again with --apply, or run these commands while the group is not "
            "scaling out: deleting a hook abandons a launch that has just begun."
        )
        script = unhook.removal_script(target, hook) if hook else ""
        print(script + "".join(step.command(where) for step in untag), end="")
    return 0


def _cautions(target: Target, tags: list[str]) -> None:
    hook_name = target.settings.hook_name
    if target.stack is None:
        warn(f"No stack was found, so the hook is taken to be {hook_name}. If there is one, pass --stack.")
    if tags:
        warn("Without its tags, a sweep takes the labels and taints off the group's Nodes. See --keep-tags.")
    if (tool := owning_tool(target.group)) is not Snippet.AWS_CLI:
        warn(f"{tool} manages this group. Remove the hook {hook_name} and the tags there too.")
    note("If an admission policy gates this group's Nodes, take them out of its selector.")
