"""`node-labeler unenroll`."""

from node_labeler.own_keys import GATE
from node_labeler.tags.keys import is_ours
from node_labeler_cli.check.findings import check_content
from node_labeler_cli.groups import steps, unhook
from node_labeler_cli.groups.advice import apply_command
from node_labeler_cli.groups.edit import Edit, owning_tool, plan_unenrolment
from node_labeler_cli.groups.target import Target, find_target
from node_labeler_cli.options import Format, Snippet, Where
from node_labeler_cli.render.output import console, count, line, note, print_json, prose, warn
from node_labeler_cli.session.account import NO_DEADLINE
from node_labeler_cli.session.groups import user_data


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
    edit = Edit(group, None) if keep_tags else plan_unenrolment(group, target.settings.allow_protected)
    tags = list(edit.removed)
    finish = apply_command(where, target.settings.cluster_name, group.name) if tags else None
    _cautions(target, tags)
    released = [] if hook is None else unhook.remove_hook(target, hook) if write else unhook.waiting(target)
    untag = [*steps.write_tags(edit), *steps.delete_tags(group.name, tags)]
    for step in untag if write else ():
        step.run(account)

    if output is Format.JSON:
        result = {"group": group.name, "applied": write, "release": released}
        print_json(
            result | {"hook": hook and hook.name, "remove": tags, "restore": edit.tags, "finish": finish}
        )
    elif not hook and not tags:
        note(f"{group.name} has nothing to remove.")
    elif write:
        removed = ", ".join([*(["the hook"] if hook else []), *tags])
        done = f"Unenrolled {group.name}: released {count(len(released), 'instance')}, and removed {removed}."
        prose(console(), done, "green")
        for key, value in edit.tags.items():
            prose(console(), f"Put back {key}={value}.", "green")
    else:
        note(
            "Nothing was changed. Run this again with --apply, or run these commands while the group is not "
            "scaling out: deleting a hook abandons a launch that has just begun."
        )
        script = unhook.removal_script(target, hook) if hook else ""
        print(script + "".join(step.command(where) for step in untag), end="")
    if finish and output is not Format.JSON:
        # Without --apply, standard output is a script, and this command asks a question.
        out = console(stderr=not write)
        prose(
            out,
            "If the group's Nodes should now lose the labeler's labels and taints, run this command. "
            "It shows each loss and asks first:",
        )
        out.print(line(f"  {finish}"))
    return 0


def _cautions(target: Target, tags: list[str]) -> None:
    hook_name = target.settings.hook_name
    if target.stack is None:
        warn(f"No stack was found, so the hook is taken to be {hook_name}. If there is one, pass --stack.")
    if tags:
        fate = "wait for approval to lose the labeler's labels and taints"
        if target.settings.approves_every_loss:
            fate = "lose the labeler's labels and taints at the next sweep, since MaxRemovals is unlimited"
        warn(f"With its tags gone, the group's Nodes {fate}. To leave them as they are, pass --keep-tags.")
    if own := sorted(filter(is_ours, target.group.node_group_tags)):
        warn(f"The managed node group's own tags stay: {', '.join(own)}. Remove them where you set them.")
    if (tool := owning_tool(target.group)) is not Snippet.AWS_CLI:
        warn(f"{tool} manages this group. Remove the hook {hook_name} and the tags there too.")
    note("If you set the gate with an admission policy, make that policy's selector leave out this group.")
