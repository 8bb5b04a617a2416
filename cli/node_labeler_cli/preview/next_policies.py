"""Work out each pool's next Node from its launches."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from node_labeler.model import MAX_NAME, Entry, Owner
from node_labeler.tags.facts import NODE_GROUP_TAG, label_value, pool_facts
from node_labeler.tags.faults import Fault
from node_labeler.tags.keys import canonical
from node_labeler.tags.policy import Policy, Wish
from node_labeler.tags.sources import Source
from node_labeler.tags.wishes import SourceWishes
from node_labeler_cli.preview.forecast import Forecast, all_wishes
from node_labeler_cli.preview.launches import PoolLaunches
from node_labeler_cli.preview.next_losses import lost_wishes
from node_labeler_cli.preview.next_node import NextNode, PoolFate
from node_labeler_cli.preview.overlay import LooseTags
from node_labeler_cli.preview.reading import Reading


@dataclass(frozen=True)
class _LooseWishes:
    """What the tags that belong to no known pool ask for."""

    wishes: Sequence[Wish]
    keys: Collection[str]


def find_next_nodes(
    pools: Sequence[PoolLaunches], loose_tags: Sequence[LooseTags], reading: Reading
) -> list[NextNode]:
    on_groups = _read_loose([each for each in loose_tags if each.owner is not Owner.INSTANCE], reading)
    anywhere = _read_loose(loose_tags, reading)
    with_nodes = reading.snapshot.groups_of(reading.snapshot.joined)
    next_nodes = []
    for pool in pools:
        loose = on_groups if pool.has_template else anywhere
        has_nodes = pool.fate is PoolFate.STAYS and pool.group in with_nodes
        next_nodes.append(_next_node(pool, loose, reading, has_nodes=has_nodes))
    return next_nodes


def without_holder(message: str) -> str:
    """Return a message about a tag without the name of its holder, which a replacement changes."""
    return message.partition(", tag ")[2] or message


def _next_node(pool: PoolLaunches, loose: _LooseWishes, reading: Reading, *, has_nodes: bool) -> NextNode:
    before = Forecast(pool.before, reading) if pool.before else None
    node = NextNode(
        pool=pool.pool,
        group=pool.group,
        is_node_pool=pool.is_node_pool,
        fate=pool.fate,
        before=before.policy if before else None,
        after=None,
    )
    if pool.after is None:
        return node
    is_same = pool.after == pool.before and pool.fate is PoolFate.STAYS
    after = before if before and is_same else Forecast(pool.after, reading)
    node = replace(node, unlikely=after.needing_unseen_tags())
    if is_same:
        return replace(node, after=node.before)

    policy = after.policy
    following: list[Wish] = []
    displaced: list[Wish] = []
    if pool.renamed:
        following = _not_in(Forecast(pool.renamed, reading).policy, policy)
        displaced = _may_be_displaced(policy, loose)
        policy = _with_doubts(policy, [*following, *displaced], loose.wishes)
    node = replace(node, after=policy, new_faults=_new_faults(node.before, policy))
    # Wrong tags do not say all that they were meant to give.
    if before is None or node.new_faults:
        return node

    lost = lost_wishes(before, after)
    given = {wish.entry for wish in all_wishes(before.policy)}
    lost += [wish for wish in displaced if wish.entry in given and not wish.entry.annotation]
    loses = []
    for wish in lost:
        # A role with no value accepts the one that a Node has, so the Nodes show whether a value is lost.
        is_judged_on_nodes = has_nodes and wish.any_value and wish.entry.slot in policy.wishes
        if not is_judged_on_nodes and not _follows_generated_name(wish, before, following):
            loses.append(wish)
    return replace(node, loses=loses)


def _new_faults(before: Policy | None, after: Policy) -> list[Fault]:
    known = {without_holder(fault.message) for fault in before.faults} if before else set()
    return [fault for fault in after.faults if without_holder(fault.message) not in known]


def _not_in(other: Policy, policy: Policy) -> list[Wish]:
    entries = {wish.entry for wish in all_wishes(other)}
    return [wish for wish in all_wishes(policy) if wish.entry not in entries]


def _follows_generated_name(wish: Wish, before: Forecast, following: Sequence[Wish]) -> bool:
    """Say whether the same item gave a generated name before, and gives the next one now."""
    group = before.launch.inherited.group
    if group is None or not any(each.item == wish.item for each in following):
        return False
    generated = []
    if before.facts.get("pool") != before.facts.get("pool-name"):
        generated.append(before.facts.get("pool") or "")
    if NODE_GROUP_TAG in group.tags or pool_facts(group.name, {})["pool-name"] != group.name:
        generated.append(group.name)
    text = str(wish.entry)
    return any(name[:MAX_NAME].rstrip("-") in text or label_value(name) in text for name in generated)


def _read_loose(loose_tags: Sequence[LooseTags], reading: Reading) -> _LooseWishes:
    wishes: dict[Entry, Wish] = {}
    keys: set[str] = set()
    for loose in loose_tags:
        if loose.owner is Owner.INSTANCE and not reading.settings.trust_instance_tags:
            continue
        source = Source.of(loose.owner, loose.address, loose.after, reading.now.date())
        read = SourceWishes.alone(source, reading.settings.allow_protected)
        for wish in [*read.wishes.values(), *read.may_get]:
            wishes.setdefault(wish.entry, wish)
        keys.update(canonical(key) for key, _ in source.tags)
    return _LooseWishes(list(wishes.values()), keys)


def _may_be_displaced(policy: Policy, loose: _LooseWishes) -> list[Wish]:
    """List the cluster's wishes that a loose tag would hide or overrule, if it reached this pool."""
    displaced = []
    for wish in policy.wishes.values():
        if wish.owner is not Owner.CLUSTER:
            continue
        rivals = {each.entry for each in loose.wishes if each.entry.slot == wish.entry.slot}
        is_challenged = bool(rivals) or canonical(wish.tag) in loose.keys
        if is_challenged and rivals != {wish.entry}:
            displaced.append(wish)
    return displaced


def _with_doubts(policy: Policy, doubted: Sequence[Wish], possible: Sequence[Wish]) -> Policy:
    certain = {slot: wish for slot, wish in policy.wishes.items() if wish not in doubted}
    may_get = list(policy.may_get)
    may_get += [wish for wish in doubted if wish not in policy.may_get]
    may_get += [wish for wish in possible if wish.entry.slot not in certain]
    return replace(policy, wishes=certain, may_get=tuple(may_get))
