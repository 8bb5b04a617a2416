"""Take our hook off a group. Deleting a hook abandons whatever waits on it, whatever its default result."""

import textwrap
import time
from dataclasses import replace

from node_labeler.model import WAITING, Action, Group, Hook
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.groups import steps
from node_labeler_cli.groups.steps import Step
from node_labeler_cli.groups.target import Target
from node_labeler_cli.session.account import NO_DEADLINE
from node_labeler_cli.session.groups import find_group

LOOKS = 30

_ABOUT_TO_WAIT = {"Pending", "Warmed:Pending"}
_WAITING_IDS = "Instances[?ends_with(LifecycleState, 'Pending:Wait')].InstanceId"


def remove_hook(target: Target, hook: Hook) -> list[str]:
    """Remove the hook, and return the instances that were released.

    The hook is deleted only after a check finds no launch that still needs an answer.
    """
    name = target.group.name
    _disarm(name, hook).run(target.account)
    answered: dict[tuple[str, str], bool] = {}
    for _ in range(LOOKS):
        states = _states(target)
        if new := [each for each in states.items() if each[1] in WAITING and each not in answered]:
            answered |= {each: target.hooks.proceed(Action(name, each[0]), NO_DEADLINE) for each in new}
        elif _ABOUT_TO_WAIT & set(states.values()):
            time.sleep(2)
        else:
            steps.delete_hook(name, hook.name).run(target.account)
            return [key for (key, _), released in answered.items() if released]
    raise CannotRun(
        f"{name} keeps launching instances, so its hook was set to CONTINUE but not deleted. "
        "Run this again later."
    )


def waiting(target: Target) -> list[str]:
    return sorted(key for key, state in _states(target).items() if state in WAITING)


def removal_script(target: Target, hook: Hook) -> str:
    """Return a shell script that does the same as `remove_hook`.

    The script finds the waiting instances when it is run, which may be much later.
    """
    name, where = target.group.name, target.account.where
    text = {"Output": "text"}
    looks = [
        Step(
            "DescribeAutoScalingGroups",
            {"AutoScalingGroupNames": name, "Query": f"AutoScalingGroups[0].{_WAITING_IDS}", **text},
        )
    ]
    if "WarmPoolConfiguration" in target.group.raw:
        looks.append(
            Step(
                "DescribeWarmPool", {"AutoScalingGroupName": name, "Query": f"{_WAITING_IDS} || `[]`", **text}
            )
        )
    look = "".join(f'ids="$ids $({step.command(where).rstrip()})"\n' for step in looks)
    release = textwrap.indent(steps.release(name, hook.name).command(where).rstrip(), "    ").lstrip()
    return f"""\
(
set -e
{_disarm(name, hook).command(where)}\
ids=
{look}\
for id in $(echo "$ids"); do
  said=$({release} --instance-id="$id" 2>&1) ||
    case $said in *"No active"*) ;; *) echo "$said" >&2; exit 1 ;; esac
done
{steps.delete_hook(name, hook.name).command(where)}\
)
"""


def _disarm(group: str, hook: Hook) -> Step:
    """Set the hook's default result to CONTINUE.

    This is done first, so that no instance is abandoned if the removal stops half way.
    """
    return steps.put_hook(group, replace(hook, default_result="CONTINUE"))


def _states(target: Target) -> dict[str, str]:
    raw = find_group(target.account, target.group.name, None).raw
    states = {member["InstanceId"]: member["LifecycleState"] for member in raw.get("Instances", [])}
    if "WarmPoolConfiguration" in raw:
        states |= target.fleet.warm_pool(Group(target.group.name, has_warm_pool=True), NO_DEADLINE)
    return states
