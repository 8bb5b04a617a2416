"""The pools that a condition may name, filed so that looking one up does not depend on their number."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from node_labeler.tags.clusters import clusters_named_by
from node_labeler.tags.conditions import Condition
from node_labeler.tags.facts import NODE_POOL_TAG, POOL_FACTS, Facts
from node_labeler_cli.preview.launches import STAND_IN, PoolLaunches
from node_labeler_cli.preview.next_node import PoolFate
from node_labeler_cli.preview.reading import Reading

NAME_FACTS = (*POOL_FACTS, "group")
"""These facts are known of a group even while it has no instance."""


class KnownPools:
    def __init__(self, pools: Iterable[Facts]) -> None:
        self.pools = list(pools)
        self._by_letters: dict[str, list[Facts]] = defaultdict(list)
        for pool in self.pools:
            for letters in {_letters(pool.get(fact) or "") for fact in NAME_FACTS}:
                self._by_letters[letters].append(pool)
        self._nearest: dict[tuple[str, str], str | None] = {}

    def spelled_like(self, name: str) -> Sequence[Facts]:
        return self._by_letters.get(_letters(name), ())

    def match(self, condition: Condition) -> bool:
        return any(map(condition.holds_for, self.spelled_like(condition.value)))

    def nearest(self, fact: str, name: str) -> str | None:
        if (fact, name) not in self._nearest:
            names = {pool.get(fact) or "" for pool in self.pools}
            real = [each for each in names if each and STAND_IN not in each]
            found = get_close_matches(name, real, n=1, cutoff=0)
            self._nearest[fact, name] = found[0] if found else None
        return self._nearest[fact, name]


def known_pools(reading: Reading, launches: Sequence[PoolLaunches] = ()) -> KnownPools:
    """List the groups that may be this cluster's, and its NodePools, once these pools have come and gone."""
    snapshot, settings = reading.snapshot, reading.settings
    joined = set(map(snapshot.group_name, snapshot.joined))
    gone = {pool.group for pool in launches if pool.fate in {PoolFate.GOES, PoolFate.REPLACED}}
    groups = []
    for name, group in snapshot.groups.items():
        clusters = clusters_named_by(group.tags)
        may_be_ours = name in joined or not clusters or settings.cluster_name in clusters
        if may_be_ours and name not in gone:
            groups.append(Facts.of_pool(name, group.tags))

    node_pools: dict[str, Facts] = {}
    for name in reading.node_pools or ():
        node_pools[name] = Facts.of_pool("", {NODE_POOL_TAG: name})
    for key, instance in snapshot.instances.items():
        if settings.trust_instance_tags and not snapshot.group_name(key):
            facts = Facts.of_pool("", instance.tags)
            if pool := facts.get("pool"):
                node_pools[pool] = facts
    return KnownPools([*groups, *node_pools.values(), *created_pools(launches).pools])


def created_pools(launches: Sequence[PoolLaunches]) -> KnownPools:
    created = []
    for pool in launches:
        group = pool.after.inherited.group if pool.after else None
        if group and pool.fate in {PoolFate.NEW, PoolFate.REPLACED}:
            created.append(Facts.of_pool(group.name, group.tags))
    return KnownPools(created)


def _letters(name: str) -> str:
    """Return what all the spellings of a name have in common."""
    return re.sub("[^a-z0-9]", "", name.lower())
