"""Changes to a group as Auto Scaling calls, which can be printed as AWS CLI commands or made."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from botocore import xform_name

from node_labeler.model import Hook
from node_labeler_cli.groups.edit import GroupEdit
from node_labeler_cli.groups.kept import record_keys
from node_labeler_cli.groups.shell import aws_flags, scope_flags
from node_labeler_cli.options import Where
from node_labeler_cli.session.account import Account

TAGS_PER_CALL = 25


@dataclass(frozen=True)
class GroupCall:
    operation: str
    arguments: Mapping[str, object]

    def run(self, account: Account) -> None:
        account.ask(f"autoscaling:{self.operation}", **self.arguments)

    def command(self, where: Where) -> str:
        """Return the AWS CLI command, with one flag on each line."""
        program = f"aws autoscaling {xform_name(self.operation, '-')}"
        rows = [program, *scope_flags(where), *aws_flags(self.arguments)]
        return " \\\n  ".join(rows) + "\n"

    def one_line(self, where: Where) -> str:
        return re.sub(r"( \\)?\n *", " ", self.command(where)).strip()


def script(calls: Iterable[GroupCall], where: Where) -> str:
    return "".join(call.command(where) for call in calls)


def whole_edit(edit: GroupEdit) -> list[GroupCall]:
    """Return every call of an enrolment. Tags come first, so that no launch is answered without them."""
    calls = change_tags(edit)
    if edit.hook_to_write:
        calls.append(put_hook(edit.group.name, edit.hook_to_write))
    return calls


def change_tags(edit: GroupEdit) -> list[GroupCall]:
    """Return the calls that set and then delete the edit's tags.

    They may stop after any call. So the interim record is written first, and the final one last, and the
    next run can always tell our copies from the group's own tags.
    """
    name = edit.group.name
    final_record = {key: edit.tags[key] for key in record_keys(edit.tags)}
    other_tags = {key: value for key, value in edit.tags.items() if key not in final_record}
    record_parts = record_keys([*edit.removed, *edit.interim_record])

    calls = write_tags(replace(edit, tags={**edit.interim_record, **other_tags}))
    calls += delete_tags(name, [key for key in edit.removed if key not in record_parts])
    if final_record != edit.interim_record:
        calls += set_tags(name, final_record, propagate=False)
    calls += delete_tags(name, [key for key in record_parts if key not in final_record])
    return calls


def write_tags(edit: GroupEdit) -> list[GroupCall]:
    """Set the edit's tags. A tag propagates at launch only if it is the group's own and already did so."""
    plain = {}
    propagated = {}
    for key, value in edit.tags.items():
        if key in edit.propagated:
            propagated[key] = value
        else:
            plain[key] = value
    name = edit.group.name
    return set_tags(name, plain, propagate=False) + set_tags(name, propagated, propagate=True)


def set_tags(group: str, tags: Mapping[str, str], *, propagate: bool) -> list[GroupCall]:
    calls = []
    for keys in _batches(list(tags)):
        listed = []
        for key in keys:
            listed.append({**_name_tag(group, key), "Value": tags[key], "PropagateAtLaunch": propagate})
        calls.append(GroupCall("CreateOrUpdateTags", {"Tags": listed}))
    return calls


def delete_tags(group: str, keys: Sequence[str]) -> list[GroupCall]:
    calls = []
    for some_keys in _batches(keys):
        listed = [_name_tag(group, key) for key in some_keys]
        calls.append(GroupCall("DeleteTags", {"Tags": listed}))
    return calls


def _batches(keys: Sequence[str]) -> list[Sequence[str]]:
    """Split the keys among calls, in their order."""
    return [keys[start : start + TAGS_PER_CALL] for start in range(0, len(keys), TAGS_PER_CALL)]


def hook_fields(hook: Hook) -> dict[str, object]:
    """Return the hook's fields under the names that both the API and CloudFormation use."""
    return {
        "LifecycleHookName": hook.name,
        "LifecycleTransition": hook.transition,
        "HeartbeatTimeout": hook.timeout,
        "DefaultResult": hook.default_result,
    }


def put_hook(group: str, hook: Hook) -> GroupCall:
    return GroupCall("PutLifecycleHook", {"AutoScalingGroupName": group, **hook_fields(hook)})


def release(group: str, hook: str) -> GroupCall:
    """Return the call that releases an instance. The caller must add the instance's id."""
    arguments = {**_name_hook(group, hook), "LifecycleActionResult": "CONTINUE"}
    return GroupCall("CompleteLifecycleAction", arguments)


def delete_hook(group: str, hook: str) -> GroupCall:
    return GroupCall("DeleteLifecycleHook", _name_hook(group, hook))


def _name_hook(group: str, name: str) -> dict[str, object]:
    return {"AutoScalingGroupName": group, "LifecycleHookName": name}


def _name_tag(group: str, key: str) -> dict[str, object]:
    return {"ResourceId": group, "ResourceType": "auto-scaling-group", "Key": key}
