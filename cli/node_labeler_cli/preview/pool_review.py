"""Hold a source's tags against the pools that exist, to find a tag that does nothing or too much."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches

from node_labeler.decide.snapshot import Snapshot
from node_labeler.settings import Settings
from node_labeler.tags.clusters import clusters_named_by
from node_labeler.tags.conditions import Condition, Conditions
from node_labeler.tags.facts import POOL_FACTS, Facts, pool_facts
from node_labeler.tags.items import BadItem
from node_labeler.tags.resource import Rule, canonical, kind_of, split_tag

_NAMES = (*POOL_FACTS, "group")
"""These facts are known of a group even while it has no instance."""


def facts_of(group: str, tags: Mapping[str, str], sources: Sequence[Mapping[str, str]] = ()) -> Facts:
    """Return what is known of a group's instances before there is one."""
    return Facts({**pool_facts(group, tags), "group": group}, sources)


def known_part(conditions: Conditions, is_known: Callable[[str], bool]) -> Conditions:
    """Keep the conditions on the facts that are known."""
    ifs, unlesses = (
        frozenset(each for each in listed if is_known(each.fact))
        for listed in (conditions.ifs, conditions.unlesses)
    )
    return Conditions(ifs, unlesses)


def known_pools(snapshot: Snapshot, settings: Settings) -> list[Facts]:
    """List the groups that may be this cluster's, and the pools of its instances that have no group."""
    joined = set(map(snapshot.group_name, snapshot.joined))
    pools = [
        facts_of(name, group.tags)
        for name, group in snapshot.groups.items()
        if name in joined
        or settings.cluster_name in (clusters_named_by(group.tags) or [settings.cluster_name])
    ]
    if settings.trust_instance_tags:
        alone = (each for key, each in snapshot.instances.items() if not snapshot.group_name(key))
        by_name = {facts["pool"]: facts for facts in (pool_facts("", each.tags) for each in alone)}
        pools += [Facts(facts, ()) for name, facts in by_name.items() if name]
    return pools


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


def reference_warnings(rule: Rule, pool: Facts) -> Iterator[tuple[str, str]]:
    """Give each item that an instance of this pool would be warned about, and the warning."""
    by_name = known_part(rule.conditions, lambda fact: fact in _NAMES)
    if by_name.hold_for(pool) and not rule.conditions.reach_hosts:
        yield from ((item.text, warning) for item in rule.items if (warning := item.look_up(pool)[2]))


def _names_nothing(word: str, condition: Condition, pools: Sequence[Facts]) -> str:
    is_group = condition.fact == "group"
    problem = (
        f"{word}:{condition.fact}={condition.value} names no {'group' if is_group else 'pool'} that exists."
    )
    # A managed node group's name is that of its pool, and not that of its Auto Scaling group.
    if is_group and any(map(replace(condition, fact="pool").holds_for, pools)):
        return f"{problem} A pool has that name, so write {word}:pool={condition.value}."
    names = {pool.get("group" if is_group else "pool-name") for pool in pools} - {""}
    nearest = "".join(
        f" The nearest is {name!a}." for name in get_close_matches(condition.value, names, 1, 0)
    )
    unseen = "" if is_group else ", unless it means a NodePool that has no instance now"
    return f"{problem}{nearest} Correct or remove the condition{unseen}."


def _named_by_suffix(key: str, pools: Sequence[Facts]) -> str | None:
    names = {
        canonical(f"{kind_of(key)}:{pool.get(fact)}"): pool.get("pool-name")
        for pool in pools
        for fact in POOL_FACTS
    }
    return names.get(canonical(key))
