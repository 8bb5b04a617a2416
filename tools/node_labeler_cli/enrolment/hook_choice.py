"""Decide which hook a group gets. No I/O."""

from dataclasses import replace

from node_labeler.aws.hooks import LAUNCHING
from node_labeler.model import Hook
from node_labeler.settings import Settings

HOOK_TIMEOUT = 900


def choose_hook(
    settings: Settings, old: Hook | None, asked: str | None, *, answered: bool, in_cluster: bool
) -> tuple[Hook, list[str]]:
    """Return the hook, and the warnings about it.

    `asked` is the default result that the operator gave, and `answered` says that a working stack exists.
    """
    cluster = settings.cluster_name
    # A longer timeout was somebody's choice: under a shorter one, slow boots would be abandoned.
    timeout = max(HOOK_TIMEOUT, old.timeout if old else 0)
    hook = Hook(settings.hook_name, LAUNCHING, timeout, asked or "ABANDON")
    stranger = (
        f"The group shows no sign of {cluster}: no tag names that cluster, and no Node was found in it."
    )
    warnings = []
    if not answered and asked == "ABANDON":
        warnings.append(
            f"No working stack serves {cluster}. Until one does, ABANDON terminates each new instance."
        )
    elif not answered:
        hook = replace(hook, default_result="CONTINUE")
        warnings.append(
            f"No working stack serves {cluster}, so the hook's default result is "
            "CONTINUE. With nothing to answer the hook, ABANDON would terminate each new instance. "
            f"Until you deploy and enrol again, each launch waits {timeout} s."
        )
    # A group that has scaled to zero keeps the ABANDON that it already has.
    if not in_cluster and not asked and not (old and old.default_result == "ABANDON"):
        hook = replace(hook, default_result="CONTINUE")
    if not in_cluster and hook.default_result == "ABANDON":
        warnings.append(f"{stranger} Its hook will terminate each new instance that does not join {cluster}.")
    elif not in_cluster:
        warnings.append(
            f"{stranger} The hook's default result is CONTINUE, so an instance that never joins is delayed "
            f"by {timeout} s but not terminated. Pass --no-hook for no delay, or --default-result ABANDON "
            "if this is the right group."
        )
    if old and old != hook:
        was, now = (f"{each.timeout} s and {each.default_result}" for each in (old, hook))
        warnings.append(f"This changes the hook from {was} to {now}.")
    return hook, warnings
