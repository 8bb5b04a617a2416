"""What to tell the operator beside an enrolment. No I/O."""

import re

from node_labeler.settings import Settings
from node_labeler.tags.keys import is_ours
from node_labeler_cli.groups.edit import Edit
from node_labeler_cli.groups.steps import shell_word
from node_labeler_cli.options import Where

_EKS_TAG_VALUE = re.compile(r"[\w +=.:/@-]*")


def apply_command(where: Where, cluster: str, group: str) -> str:
    """Return the command that approves a group's losses, connecting as this one did."""
    return " ".join(["node-labeler apply", *_connection(where, cluster=cluster, group=group)])


def enroll_command(where: Where, cluster: str, group: str, *flags: str) -> str:
    """Return the command that enrols a group, connecting as this one did."""
    name, options = shell_word(group), [*_connection(where, cluster=cluster), *flags]
    words = [*options, "--", name] if group.startswith("-") else [name, *options]
    return " ".join(["node-labeler enroll", *words])


def _connection(where: Where, **first: str) -> list[str]:
    flags = {
        **first,
        "stack": where.stack,
        "profile": where.profile,
        "region": where.region,
        "kubeconfig": where.kubeconfig,
        "context": where.context,
        "vpc-id": where.vpc_id,
    }
    words = [f"--{flag} {shell_word(value)}" for flag, value in flags.items() if value]
    if where.read_cluster_tags is not None:
        words.append("--read-cluster-tags" if where.read_cluster_tags else "--no-read-cluster-tags")
    return words


def new_hook_notice(edit: Edit) -> str | None:
    if not edit.hook or edit.old_hook:
        return None
    if edit.hook.default_result == "ABANDON":
        fate = "is terminated if the hook times out"
    else:
        fate = f"enters service after {edit.hook.timeout} s if the labeler is down or deleted"
    return (
        f"This adds the hook {edit.hook.name} ({edit.hook.default_result}), which the group does not have. "
        f"Each new instance then waits to be labelled, and {fate}. Pass --no-hook to give only the tags."
    )


def node_group_advice(edit: Edit, settings: Settings) -> str | None:
    """Suggest a managed node group's own tags, unless the Auto Scaling group has ours, which would win."""
    group = edit.group
    ours = {key: value for key, value in edit.tags.items() if is_ours(key)}
    if not (group.node_group and ours) or any(map(is_ours, group.tags)):
        return None
    if not all(map(_EKS_TAG_VALUE.fullmatch, ours.values())):
        return None
    listed = ", ".join(shell_word(f"{key}={value}") for key, value in ours.items())
    advice = (
        f"{group.node_group} is a managed node group, so it is simpler to add {listed} to its own tags "
        "instead."
    )
    if not settings.read_cluster_tags:
        advice += " That needs ReadClusterTags=true on the stack."
    return advice
