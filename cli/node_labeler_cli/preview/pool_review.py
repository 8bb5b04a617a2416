"""Hold a source's tags against the pools that exist, to find a tag that does nothing or too much."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from node_labeler.tags.conditions import Condition
from node_labeler.tags.facts import POOL_FACTS
from node_labeler.tags.items import BadItem
from node_labeler.tags.keys import APPROVE_TAG, canonical, kind_of
from node_labeler.tags.rules import split_tag
from node_labeler_cli.preview.known_pools import NAME_FACTS, KnownPools


def review_tag(key: str, value: str, pools: KnownPools, *, on_cluster: bool) -> Iterator[str]:
    """Give each warning about one tag of ours, with its fix."""
    with suppress(BadItem):  # Reading the tag reports that.
        conditions, items = split_tag(key, value)
        # An approve tag names a pool that does not exist in order to allow a condition on it.
        if kind_of(key) != APPROVE_TAG:
            for word, listed in (("if", conditions.ifs), ("unless", conditions.unlesses)):
                for each in sorted(listed):
                    if each.fact in NAME_FACTS and not pools.match(each):
                        yield names_nothing(word, each, pools)
        if on_cluster and items and not conditions and (pool := _named_by_suffix(key, pools)):
            yield (
                "it has no condition, so it applies to every pool, whatever its suffix says. "
                f"To limit it, add if:pool={pool} to its value. Otherwise choose another suffix."
            )


def names_nothing(word: str, condition: Condition, pools: KnownPools) -> str:
    is_group = condition.fact == "group"
    noun = "group" if is_group else "pool"
    problem = f"{word}:{condition.fact}={condition.value} names no {noun} that exists."
    # A managed node group's name is that of its pool, and not that of its Auto Scaling group.
    if is_group and pools.match(replace(condition, fact="pool")):
        return f"{problem} A pool has that name, so write {word}:pool={condition.value}."

    if nearest := pools.nearest("group" if is_group else "pool-name", condition.value):
        problem += f" The nearest is {nearest!a}."
    if is_group:
        return f"{problem} Correct or remove the condition."
    return f"{problem} Correct or remove the condition, unless it means a NodePool that has no instance now."


def _named_by_suffix(key: str, pools: KnownPools) -> str | None:
    suffix = canonical(key).removeprefix(kind_of(key))
    for pool in pools.spelled_like(suffix):
        for fact in POOL_FACTS:
            if canonical(f"{kind_of(key)}:{pool.get(fact)}") == canonical(key):
                return pool.get("pool-name")
    return None
