"""Hold a source's tags against the pools that exist, to find a tag that does nothing or too much."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches

from node_labeler.decide.snapshot import Snapshot
from node_labeler.settings import Settings
from node_labeler.tags.clusters import clusters_named_by
from node_labeler.tags.conditions import Condition
from node_labeler.tags.facts import POOL_FACTS, Facts
from node_labeler.tags.items import BadItem
from node_labeler.tags.keys import canonical, kind_of
from node_labeler.tags.rules import split_tag

_NAMES = (*POOL_FACTS, "group")
"""These facts are known of a group even while it has no instance."""


def known_pools(snapshot: Snapshot, settings: Settings) -> list[Facts]:
    """List the groups that may be this cluster's, and the pools of its instances that have no group."""
    joined = set(map(snapshot.group_name, snapshot.joined))
    pools = []
    for name, group in snapshot.groups.items():
        clusters = clusters_named_by(group.tags)
        if name in joined or not clusters or settings.cluster_name in clusters:
            pools.append(Facts.of_pool(name, group.tags))

    node_pools: dict[str, Facts] = {}
    for key, instance in snapshot.instances.items():
        if settings.trust_instance_tags and not snapshot.group_name(key):
            facts = Facts.of_pool("", instance.tags)
            if pool := facts.get("pool"):
                node_pools[pool] = facts
    return [*pools, *node_pools.values()]


def review_tag(key: str, value: str, pools: Sequence[Facts], *, on_cluster: bool) -> Iterator[str]:
    """Give each warning about one tag of ours, with its fix."""
    with suppress(BadItem):  # Reading the tag reports that.
        conditions, items = split_tag(key, value)
        for word, listed in (("if", conditions.ifs), ("unless", conditions.unlesses)):
            for each in sorted(listed):
                if each.fact in _NAMES and not any(map(each.holds_for, pools)):
                    yield _names_nothing(word, each, pools)
        if on_cluster and items and not conditions and (pool := _named_by_suffix(key, pools)):
            yield (
                "it has no condition, so it applies to every pool, whatever its suffix says. "
                f"To limit it, add if:pool={pool} to its value. Otherwise choose another suffix."
            )


def _names_nothing(word: str, condition: Condition, pools: Sequence[Facts]) -> str:
    is_group = condition.fact == "group"
    noun = "group" if is_group else "pool"
    problem = f"{word}:{condition.fact}={condition.value} names no {noun} that exists."
    # A managed node group's name is that of its pool, and not that of its Auto Scaling group.
    if is_group and any(map(replace(condition, fact="pool").holds_for, pools)):
        return f"{problem} A pool has that name, so write {word}:pool={condition.value}."

    fact = "group" if is_group else "pool-name"
    names = {name for pool in pools if (name := pool.get(fact))}
    for nearest in get_close_matches(condition.value, names, n=1, cutoff=0):
        problem += f" The nearest is {nearest!a}."
    if is_group:
        return f"{problem} Correct or remove the condition."
    return f"{problem} Correct or remove the condition, unless it means a NodePool that has no instance now."


def _named_by_suffix(key: str, pools: Sequence[Facts]) -> str | None:
    names = {
        canonical(f"{kind_of(key)}:{pool.get(fact)}"): pool.get("pool-name")
        for pool in pools
        for fact in POOL_FACTS
    }
    return names.get(canonical(key))
