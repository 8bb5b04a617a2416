"""Decide which hook a group gets. No I/O."""

from collections.abc import Iterator

from node_labeler.aws.hooks import LAUNCHING
from node_labeler.model import Hook
from node_labeler.settings import Settings

HOOK_TIMEOUT = 900
SHORTEST_TIMEOUT = 300
"""A slow boot or a missed sweep can outlast a shorter one."""
ABANDON_RISK = "If the labeler is down or deleted, each new instance is terminated."


def choose_hook(
    settings: Settings, old: Hook | None, asked: str | None, *, answered: bool, in_cluster: bool
) -> tuple[Hook, list[str]]:
    """Return the hook, and the warnings about it.

    `asked` is the default result that the operator gave, and `answered` says that a working stack exists.
    Unless one is asked for, a hook that exists stays as it is.
    """
    if old and not asked:
        hook = old
    else:
        hook = Hook(settings.hook_name, LAUNCHING, _timeout(old), asked or "CONTINUE")

    cluster = settings.cluster_name
    if hook.default_result == "ABANDON":
        warnings = list(_abandon_warnings(hook, cluster, answered=answered, in_cluster=in_cluster))
    else:
        warnings = list(_continue_warnings(hook, cluster, answered=answered, in_cluster=in_cluster))
    if old and old != hook:
        warnings.append(
            f"This changes the hook from {old.timeout} s and {old.default_result} "
            f"to {hook.timeout} s and {hook.default_result}."
        )
    return hook, warnings


def _timeout(old: Hook | None) -> int:
    """Keep the timeout that the operator chose, if it is long enough."""
    if old and old.timeout >= SHORTEST_TIMEOUT:
        return old.timeout
    return HOOK_TIMEOUT


def _abandon_warnings(hook: Hook, cluster: str, *, answered: bool, in_cluster: bool) -> Iterator[str]:
    way_out = "Pass --default-result CONTINUE to avoid that."
    if answered:
        yield f"The hook's default result is ABANDON. {ABANDON_RISK} {way_out}"
    else:
        yield (
            f"No working installation was found for {cluster}. Without one, ABANDON terminates each new "
            f"instance after {hook.timeout} s. {way_out}"
        )
    if not in_cluster:
        yield f"{_no_sign_of(cluster)} Its hook will terminate each new instance that does not join."


def _continue_warnings(hook: Hook, cluster: str, *, answered: bool, in_cluster: bool) -> Iterator[str]:
    if not answered:
        yield (
            f"No working installation was found for {cluster}. Until you deploy, each new instance waits "
            f"{hook.timeout} s, and then enters service unlabelled."
        )
    if not in_cluster:
        yield (
            f"{_no_sign_of(cluster)} While the labeler runs, its hook keeps each new instance that does not "
            "join out of service. Pass --no-hook unless you are sure that this is the right group."
        )


def _no_sign_of(cluster: str) -> str:
    return f"The group shows no sign of {cluster}: no tag names that cluster, and no Node was found in it."
