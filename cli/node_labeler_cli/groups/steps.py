"""Changes to a group as Auto Scaling calls, which can be printed as AWS CLI commands or made."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from botocore import xform_name

from node_labeler.aws.fleet import chunks
from node_labeler.model import Hook
from node_labeler_cli.groups.edit import Edit
from node_labeler_cli.options import Where
from node_labeler_cli.session.account import Account

TAGS_PER_CALL = 25


@dataclass(frozen=True)
class Step:
    operation: str
    arguments: Mapping[str, object]

    def run(self, account: Account) -> None:
        account.ask(f"autoscaling:{self.operation}", **self.arguments)

    def command(self, where: Where) -> str:
        flags = [*scope_flags(where), *_flags(self.arguments)]
        return " \\\n  ".join([f"aws autoscaling {xform_name(self.operation, '-')}", *flags]) + "\n"

    def one_line(self, where: Where) -> str:
        return re.sub(r"( \\)?\n *", " ", self.command(where)).strip()


def scope_flags(where: Where) -> list[str]:
    """Return the flags that point the AWS CLI at the account and region that this command uses."""
    return _flags({k: v for k, v in {"Profile": where.profile, "Region": where.region}.items() if v})


def _flags(arguments: Mapping[str, object]) -> list[str]:
    # With = between flag and value, a name that starts with a dash is still a value.
    return [f"--{xform_name(name, '-')}={shell_word(value)}" for name, value in arguments.items()]


def set_tags(group: str, tags: Mapping[str, str], *, propagate: bool = False) -> list[Step]:
    return [
        Step(
            "CreateOrUpdateTags",
            {"Tags": [_tag(group, k) | {"Value": tags[k], "PropagateAtLaunch": propagate} for k in keys]},
        )
        for keys in chunks(tags, TAGS_PER_CALL)
    ]


def write_tags(edit: Edit) -> list[Step]:
    """Set the edit's tags. A tag propagates at launch only if it is the group's own and already did so."""
    plain = {key: value for key, value in edit.tags.items() if key not in edit.propagated}
    copied = {key: value for key, value in edit.tags.items() if key in edit.propagated}
    return [*set_tags(edit.group.name, plain), *set_tags(edit.group.name, copied, propagate=True)]


def delete_tags(group: str, keys: Sequence[str]) -> list[Step]:
    return [
        Step("DeleteTags", {"Tags": [_tag(group, key) for key in some]})
        for some in chunks(keys, TAGS_PER_CALL)
    ]


def hook_fields(hook: Hook) -> dict[str, object]:
    """Return the hook's fields under the names that both the API and CloudFormation use."""
    return {
        "LifecycleHookName": hook.name,
        "LifecycleTransition": hook.transition,
        "HeartbeatTimeout": hook.timeout,
        "DefaultResult": hook.default_result,
    }


def put_hook(group: str, hook: Hook) -> Step:
    return Step("PutLifecycleHook", {"AutoScalingGroupName": group, **hook_fields(hook)})


def release(group: str, hook: str) -> Step:
    """Return the step that releases an instance. The caller must add the instance's id."""
    return Step("CompleteLifecycleAction", _hook(group, hook) | {"LifecycleActionResult": "CONTINUE"})


def delete_hook(group: str, hook: str) -> Step:
    return Step("DeleteLifecycleHook", _hook(group, hook))


def _hook(group: str, name: str) -> dict[str, object]:
    return {"AutoScalingGroupName": group, "LifecycleHookName": name}


def _tag(group: str, key: str) -> dict[str, object]:
    return {"ResourceId": group, "ResourceType": "auto-scaling-group", "Key": key}


def shell_word(value: object) -> str:
    if isinstance(value, list):
        return shlex.quote("[\n" + ",\n".join(f"    {json.dumps(item)}" for item in value) + "]")
    if str(value).isprintable():
        return shlex.quote(str(value))
    octal = "".join(f"\\{byte:03o}" for byte in str(value).encode())
    return f"\"$(printf '{octal}')\""
