"""Warn of each group whose new instances would no longer wait on our hook."""

from collections.abc import Iterator, Sequence

from node_labeler_cli.preview.terraform.resources import ResourceChange, ResourceType
from node_labeler_cli.preview.terraform.scope import PlanScope
from node_labeler_cli.preview.terraform.ties import Ties

_SO = "so its new instances go into service without waiting for their labels and taints."


def hook_warnings(changes: Sequence[ResourceChange], ties: Ties, scope: PlanScope) -> Iterator[str]:
    ours = scope.settings.hook_name
    hooks = [each for each in changes if each.kind is ResourceType.HOOK]
    kept: set[str | None] = set()
    hooked_anew: set[tuple[int, str]] = set()
    for hook in hooks:
        if hook.after and hook.after.name == ours:
            kept.add(hook.after.parent)
            if pool := ties.new_pool_for(hook):
                hooked_anew.add(pool.key)

    going = {name for name, pool in ties.pool_of.items() if pool.deletes}
    for hook in hooks:
        old = hook.before
        if old and old.name == ours and old.parent not in kept and old.parent not in going:
            yield f"{hook.address} deletes the labeler's hook from the group {old.parent}, {_SO}"

    for name, pool in ties.pool_of.items():
        if not (pool.before and pool.after) or ours in pool.after.hooks or pool.key in hooked_anew:
            continue
        if pool.creates and (name in scope.hooked or ours in pool.before.hooks):
            yield (
                f"{pool.address} replaces the group {name}, and that deletes the labeler's hook, {_SO} "
                "Give it an initial_lifecycle_hook, or run node-labeler enroll after the apply."
            )
        elif ours in pool.before.hooks and name not in kept:
            yield (
                f"{pool.address} drops the labeler's hook from its initial_lifecycle_hook. The hook goes "
                f"when the group {name} is next replaced, {_SO}"
            )
