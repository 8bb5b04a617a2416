"""`node-labeler unenroll`."""

from dataclasses import replace

from node_labeler.aws.calls import CONFIG
from node_labeler.aws.fleet import Fleet
from node_labeler.aws.hooks import Hook, Hooks
from node_labeler.flow.survey import WAITING
from node_labeler.markers import GATE
from node_labeler.model import Action, Group
from node_labeler_cli.account import NO_DEADLINE
from node_labeler_cli.check.findings import check_content
from node_labeler_cli.enrolment import steps
from node_labeler_cli.enrolment.edit import owning_tool, tags_to_remove
from node_labeler_cli.enrolment.target import Target, find_target
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.groups import find_group, user_data
from node_labeler_cli.options import Format, Snippet, Where
from node_labeler_cli.output import console, count, note, print_json, prose, warn

RELEASE_ROUNDS = 20


def run_unenroll(where: Where, name: str, output: Format, *, write: bool, keep_tags: bool) -> int:
    target = find_target(where, name)
    account, group = target.account, target.group
    if gated := [place for place, content in user_data(account, group) if check_content(content).has_gate]:
        note(
            f"Refused: {' and '.join(gated)} still registers the gate, "
            "which would keep every pod off new Nodes "
            f"once nothing lifts it. First remove {GATE} from that user data, "
            "and make the group use the new version.",
            "red",
        )
        if output is Format.JSON:
            print_json({"group": group.name, "refused": gated})
        return 1

    hooks = Hooks(account.session.client("autoscaling", config=CONFIG), target.settings.hook_name)
    hook = hooks.ours(group.name, NO_DEADLINE)
    tags = [] if keep_tags else tags_to_remove(group, target.settings.allow_protected)
    if tags and target.stack:
        warn(
            "Without its tags, the group's Nodes lose their labels and taints at the next sweep. "
            "--keep-tags avoids that."
        )
    if (tool := owning_tool(group)) is not Snippet.AWS_CLI:
        warn(
            f"{tool} manages this group. Remove the hook {target.settings.hook_name} and the tags there too."
        )
    note("If an admission policy gates this group's Nodes, take them out of its selector.")

    if write:
        waiting = _remove_hook(target, hooks, hook) if hook else []
        for step in steps.delete_tags(group.name, tags):
            step.run(account)
    else:
        waiting = _waiting(target) if hook else []
    if output is Format.JSON:
        print_json(
            {
                "group": group.name,
                "applied": write,
                "release": waiting,
                "hook": hook and hook.name,
                "remove": tags,
            }
        )
    elif not hook and not tags:
        note(f"{group.name} has nothing to remove.")
    elif write:
        removed = f"{'the hook and ' if hook else ''}{count(len(tags), 'tag')}"
        prose(
            console(),
            f"Unenrolled {group.name}: released {count(len(waiting), 'instance')}, removed {removed}.",
            "green",
        )
    else:
        note("Nothing was changed. Run these commands in order, or run this again with --apply.")
        todo = _hook_steps(group.name, hook, waiting) if hook else []
        print("".join(step.command(where) for step in todo + steps.delete_tags(group.name, tags)), end="")
    return 0


def _hook_steps(group: str, hook: Hook, waiting: list[str]) -> list[steps.Step]:
    releases = [steps.release(group, hook.name, instance) for instance in waiting]
    return [_disarm(group, hook), *releases, steps.delete_hook(group, hook.name)]


def _disarm(group: str, hook: Hook) -> steps.Step:
    """Comes first, so that stopping half way abandons nothing."""
    return steps.put_hook(group, replace(hook, default_result="CONTINUE"))


def _remove_hook(target: Target, hooks: Hooks, hook: Hook) -> list[str]:
    """Deleting a hook abandons whatever waits on it, so it goes only once a look finds none."""
    name = target.group.name
    released: list[str] = []
    _disarm(name, hook).run(target.account)
    for _ in range(RELEASE_ROUNDS):
        more = [key for key in _waiting(target) if hooks.proceed(Action(name, key), NO_DEADLINE)]
        if not more:
            steps.delete_hook(name, hook.name).run(target.account)
            return released
        released += more
    raise CannotRun(
        f"{name} keeps launching, so its hook was set to CONTINUE and left. Run this again later."
    )


def _waiting(target: Target) -> list[str]:
    session = target.account.session
    raw = find_group(target.account, target.group.name, None).raw
    states = {member["InstanceId"]: member["LifecycleState"] for member in raw.get("Instances", [])}
    if "WarmPoolConfiguration" in raw:
        fleet = Fleet(session, session.client("autoscaling", config=CONFIG))
        states |= fleet.warm_pool(Group(target.group.name, has_warm_pool=True), NO_DEADLINE)
    return sorted(key for key, state in states.items() if state in WAITING)
