"""What to tell the operator beside an enrolment or an unenrolment. No I/O."""

import re

from node_labeler.settings import Settings
from node_labeler.tags.keys import is_ours
from node_labeler_cli.groups.edit import GroupEdit
from node_labeler_cli.groups.shell import shell_word
from node_labeler_cli.groups.signs import owning_tool
from node_labeler_cli.options import Snippet

_EKS_TAG_VALUE = re.compile(r"[\w +=.:/@-]*")


def new_hook_notice(edit: GroupEdit) -> str | None:
    hook = edit.new_hook
    if hook is None:
        return None
    if hook.default_result == "ABANDON":
        fate = "is terminated if the hook times out"
    else:
        fate = f"enters service after {hook.timeout} s if the labeler is down or deleted"
    return (
        f"This adds the hook {hook.name} ({hook.default_result}), which the group does not have. "
        f"Each new instance then waits to be labelled, and {fate}. Pass --no-hook to give only the tags."
    )


def node_group_advice(edit: GroupEdit, settings: Settings) -> str | None:
    """Suggest a managed node group's own tags, where they would work."""
    group = edit.group
    ours = {key: value for key, value in edit.tags.items() if is_ours(key)}
    if not group.node_group or not ours:
        return None
    if any(is_ours(key) for key in group.tags):
        # The Auto Scaling group's tags would win over the node group's.
        return None
    if not all(_EKS_TAG_VALUE.fullmatch(value) for value in ours.values()):
        return None
    listed = ", ".join(shell_word(f"{key}={value}") for key, value in ours.items())
    advice = (
        f"{group.node_group} is a managed node group, so it is simpler to add {listed} to its own tags "
        "instead."
    )
    if not settings.read_cluster_tags:
        advice += " That needs ReadClusterTags=true on the stack."
    return advice


def unenrolment_warnings(edit: GroupEdit, settings: Settings, *, has_brake: bool) -> list[str]:
    hook_name = settings.hook_name
    warnings = []
    if edit.removed:
        if has_brake:
            fate = "wait for approval to lose the labeler's labels and taints"
        else:
            fate = "lose the labeler's labels and taints at the next sweep, since MaxRemovals is not 0"
        warnings.append(
            f"With its tags gone, the group's Nodes {fate}. To leave them as they are, pass --keep-tags."
        )
    staying = sorted(key for key in edit.group.node_group_tags if is_ours(key))
    if staying:
        warnings.append(
            f"The managed node group's own tags stay: {', '.join(staying)}. Remove them where you set them."
        )
    tool = owning_tool(edit.group)
    if tool is not Snippet.AWS_CLI:
        warnings.append(f"{tool} manages this group. Remove the hook {hook_name} and the tags there too.")
    return warnings
