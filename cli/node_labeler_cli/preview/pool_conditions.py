"""Find the conditions on a pool's name that a proposal leaves with no pool to match."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from node_labeler.model import Owner
from node_labeler.tags.approvals import last_day
from node_labeler.tags.conditions import Condition
from node_labeler.tags.items import BadItem
from node_labeler.tags.keys import APPROVE_TAG, canonical, is_ours, kind_of
from node_labeler.tags.rules import split_tag
from node_labeler.tags.sources import Source
from node_labeler_cli.preview.known_pools import NAME_FACTS, KnownPools, created_pools, known_pools
from node_labeler_cli.preview.launches import PoolLaunches
from node_labeler_cli.preview.overlay import CLUSTER, Holder
from node_labeler_cli.preview.pool_review import names_nothing
from node_labeler_cli.preview.reading import Reading


@dataclass(frozen=True)
class IdleCondition:
    condition: Condition
    holder: Holder
    """The source whose tag has it."""
    message: str


@dataclass(frozen=True)
class _HeldTags:
    holder: Holder
    name: str
    before: Mapping[str, str]
    after: Mapping[str, str]


def find_idle_conditions(
    live: Reading, edited: Reading, launches: Sequence[PoolLaunches], pools: KnownPools
) -> list[IdleCondition]:
    """List those that no approve tag allows. `pools` are the ones that exist after the proposal."""
    earlier_pools, created = known_pools(live), created_pools(launches)
    holders = list(_holders(live, edited, launches))
    allowed = _allowed(holders, live.now.date())

    idle = []
    for held in holders:
        earlier = {canonical(key): _on_names(key, value) for key, value in held.before.items()}
        for key, value in held.after.items():
            conditions = _on_names(key, value)
            # A pool that is only replaced was there before, and so stands in for no other.
            names_a_new_pool = any(
                created.match(condition) and not earlier_pools.match(condition) for _, condition in conditions
            )
            for word, condition in conditions:
                if condition in allowed or pools.match(condition):
                    continue
                is_added = (word, condition) not in earlier.get(canonical(key), ())
                loses_its_pool = earlier_pools.match(condition) and not names_a_new_pool
                if is_added or loses_its_pool:
                    where = Source(held.holder.owner, held.name, ()).where(key)
                    message = f"{where}: {names_nothing(word, condition, pools)}"
                    idle.append(IdleCondition(condition, held.holder, message))
    return idle


def _holders(live: Reading, edited: Reading, launches: Sequence[PoolLaunches]) -> Iterator[_HeldTags]:
    before, after = CLUSTER.tags(live.snapshot), CLUSTER.tags(edited.snapshot)
    yield _HeldTags(CLUSTER, live.settings.cluster_name, before or {}, after or {})
    for pool in launches:
        if pool.after is None:
            continue
        for owner in (Owner.GROUP, Owner.NODEGROUP, Owner.INSTANCE):
            earlier = pool.before.tags_of(owner) if pool.before else {}
            tags = dict(pool.after.tags_of(owner))
            if owner is Owner.INSTANCE:
                # The group's own tag speaks for the copy that it propagates.
                for key in pool.after.tags_of(Owner.GROUP):
                    tags.pop(key, None)
            yield _HeldTags(Holder(owner, pool.group or pool.pool), pool.pool, earlier, tags)


def _on_names(key: str, value: str) -> list[tuple[str, Condition]]:
    """List a tag's conditions on a pool's name, each with its word. An approve tag's are not judged."""
    listed = []
    if is_ours(key) and kind_of(key) != APPROVE_TAG:
        with suppress(BadItem):  # Reading the tag reports that.
            conditions, _ = split_tag(key, value)
            listed += [("if", each) for each in sorted(conditions.ifs)]
            listed += [("unless", each) for each in sorted(conditions.unlesses)]
    return [(word, each) for word, each in listed if each.fact in NAME_FACTS]


def _allowed(holders: Sequence[_HeldTags], today: date) -> set[Condition]:
    """Collect the conditions of the approve tags that hold today, and have a date and no item."""
    allowed: set[Condition] = set()
    for held in holders:
        if held.holder.owner is Owner.INSTANCE:
            continue
        for key, value in held.after.items():
            day = last_day(value) if kind_of(key) == APPROVE_TAG else None
            if day is None or not today <= day < date.max:
                continue
            conditions, words = split_tag(key, value)
            if len(words) == 1:
                allowed |= conditions.ifs | conditions.unlesses
    return allowed
