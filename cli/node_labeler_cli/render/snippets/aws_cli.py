"""Edits to a group as AWS CLI commands."""

import textwrap
from collections.abc import Sequence

from node_labeler.model import Hook
from node_labeler_cli.groups import calls
from node_labeler_cli.groups.calls import GroupCall
from node_labeler_cli.groups.hooks import disarm
from node_labeler_cli.options import Where
from node_labeler_cli.render.quoting import commented
from node_labeler_cli.session.groups import GroupDetails

_WAITING_IDS = "Instances[?ends_with(LifecycleState, 'Pending:Wait')].InstanceId"


def by_hand(why: str, to_do: Sequence[GroupCall], where: Where) -> str:
    """Give, as a comment, the commands for what another tool cannot do."""
    return commented(why, *calls.script(to_do, where).splitlines())


def hook_removal(group: GroupDetails, hook: Hook, where: Where) -> str:
    """Return a shell script that does the same as `GroupHooks.remove`.

    The script finds the waiting instances when it is run, which may be much later.
    """
    name = group.name
    collect_ids = ""
    for call in _list_waiting(group):
        collect_ids += f'ids="$ids $({call.command(where).rstrip()})"\n'
    release = calls.release(name, hook.name).command(where)
    release = textwrap.indent(release, "    ").strip()
    return f"""\
(
set -e
{disarm(name, hook).command(where)}\
ids=
{collect_ids}\
for id in $(echo "$ids"); do
  said=$({release} --instance-id="$id" 2>&1) ||
    case $said in *"No active"*) ;; *) echo "$said" >&2; exit 1 ;; esac
done
{calls.delete_hook(name, hook.name).command(where)}\
)
"""


def _list_waiting(group: GroupDetails) -> list[GroupCall]:
    in_group = GroupCall(
        "DescribeAutoScalingGroups",
        {
            "AutoScalingGroupNames": group.name,
            "Query": f"AutoScalingGroups[0].{_WAITING_IDS}",
            "Output": "text",
        },
    )
    if "WarmPoolConfiguration" not in group.raw:
        return [in_group]
    in_warm_pool = GroupCall(
        "DescribeWarmPool",
        {"AutoScalingGroupName": group.name, "Query": f"{_WAITING_IDS} || `[]`", "Output": "text"},
    )
    return [in_group, in_warm_pool]
