"""Decide which hook a group gets. No I/O."""

from node_labeler.aws.hooks import LAUNCHING
from node_labeler.model import Hook
from node_labeler.settings import Settings

HOOK_TIMEOUT = 900
SHORTEST_TIMEOUT = 300
"""A slow boot or a missed sweep can outlast a shorter one."""


def choose_hook(
    settings: Settings, old: Hook | None, asked: str | None, *, answered: bool, in_cluster: bool
) -> tuple[Hook, list[str]]:
    """Return the hook, and the warnings about it.

    `asked` is the default result that the operator gave, and `answered` says that a working stack exists.
    Unless one is asked for, a hook that exists stays as it is.
    """
    cluster = settings.cluster_name
    if old and not asked:
        hook = old
    else:
        timeout = old.timeout if old and old.timeout >= SHORTEST_TIMEOUT else HOOK_TIMEOUT
        result = asked or ("ABANDON" if answered and in_cluster else "CONTINUE")
        hook = Hook(settings.hook_name, LAUNCHING, timeout, result)
    abandons = hook.default_result == "ABANDON"
    stranger = (
        f"The group shows no sign of {cluster}: no tag names that cluster, and no Node was found in it."
    )
    warnings = []
    if not answered and abandons:
        warnings.append(
            f"No working installation was found for {cluster}. Without one, ABANDON terminates each new "
            "instance. Pass --default-result CONTINUE to avoid that."
        )
    elif not answered:
        warnings.append(
            f"No working installation was found for {cluster}, so the hook's default result is "
            "CONTINUE. With nothing to answer the hook, ABANDON would terminate each new instance. "
            f"Until you deploy, each launch waits {hook.timeout} s."
        )
    if not in_cluster and abandons:
        warnings.append(f"{stranger} Its hook will terminate each new instance that does not join {cluster}.")
    elif not in_cluster:
        warnings.append(
            f"{stranger} The hook's default result is CONTINUE, so an instance that never joins is delayed "
            f"by {hook.timeout} s but not terminated. Pass --no-hook for no delay, or --default-result "
            "ABANDON if this is the right group."
        )
    if old and old != hook:
        was, now = (f"{each.timeout} s and {each.default_result}" for each in (old, hook))
        warnings.append(f"This changes the hook from {was} to {now}.")
    return hook, warnings
