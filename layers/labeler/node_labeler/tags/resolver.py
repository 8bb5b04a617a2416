"""The one place where the tags of several sources become a `Policy`.

The functions use it for a running instance, of which every fact is known. The commands also use it for a
pool's next instance, of which some facts are not, and the policy then says which wishes are certain.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache

from node_labeler.model import MOST_NODES, ROLE_PREFIX, Group, Instance, NodeGroup, Owner, Slot
from node_labeler.settings import Settings
from node_labeler.tags import autoscaler
from node_labeler.tags.facts import NODE_GROUP_TAG, Facts
from node_labeler.tags.keys import APPROVE_TAG, canonical, is_ours, kind_of
from node_labeler.tags.policy import Policy, SkippedKey, UnreadSource, Wish
from node_labeler.tags.protection import entries_to_copy
from node_labeler.tags.rules import Answer, Ruleset, parse_rules
from node_labeler.tags.sources import Source, as_read, hides_weaker
from node_labeler.tags.wishes import SourceWishes

_ANY_INSTANCE = "<id>"
"""This replaces the instance's id while tags are resolved, so that similar instances share a result."""
_ANY_POOL = "a-pool-that-no-condition-names"


@dataclass(frozen=True, slots=True, kw_only=True)
class Inherited:
    """The sources that an instance shares with others. None is one that it lacks, or that is not read."""

    group: Group | None
    node_group: NodeGroup | None
    cluster_tags: Mapping[str, str] | None


def read_policy(
    instance: Instance, inherited: Inherited, settings: Settings, today: date, *, believe_pool: bool = False
) -> Policy:
    """Work out what a running instance's Node should have.

    With `believe_pool`, the instance's tags name its pool even if the settings do not trust them.
    """
    group_name, pool_tags = _pool(instance.tags, inherited, settings.trust_instance_tags or believe_pool)
    facts = Facts.of_instance(
        instance, group_name, pool_tags, _trusted_tags(instance.tags, inherited, settings)
    )
    policy = resolve(instance.id, instance.tags, inherited, facts, settings, today)
    if facts.get("pool") or _roles(policy):
        return policy

    in_a_pool = resolve(instance.id, instance.tags, inherited, facts.in_pool(_ANY_POOL), settings, today)
    if missed := _roles(in_a_pool):
        return replace(policy, warnings=(*policy.warnings, _no_pool_warning(instance, missed[0], settings)))
    return policy


def _roles(policy: Policy) -> list[Wish]:
    return [wish for wish in policy.wishes.values() if wish.entry.key.startswith(ROLE_PREFIX)]


def _no_pool_warning(instance: Instance, missed: Wish, settings: Settings) -> str:
    if settings.trust_instance_tags:
        cause = "It is in no group, and no tag names its NodePool"
    else:
        cause = "It is in no group, and TrustInstanceTags is false"
    return (
        f"Instance {instance.id} gets no role from tag {missed.tag!a}, because its pool is not known. "
        f"{cause}. Give it a role in a tag that does not depend on the pool."
    )


def read_next_policy(
    instance_tags: Mapping[str, str], inherited: Inherited, settings: Settings, today: date
) -> Policy:
    """Work out what a pool's next Node gets, and what it may get, if its instance starts with these tags."""
    facts = next_facts(instance_tags, inherited, settings)
    name = f"of {facts.get('group') or facts.get('pool')}"
    return resolve(name, instance_tags, inherited, facts, settings, today)


def next_facts(instance_tags: Mapping[str, str], inherited: Inherited, settings: Settings) -> Facts:
    """Collect what is known of a pool's next instance."""
    group_name, pool_tags = _pool(instance_tags, inherited, settings.trust_instance_tags)
    return Facts.of_pool(group_name, pool_tags, _trusted_tags(instance_tags, inherited, settings))


def read_host_policy(name: str, cluster_tags: Mapping[str, str], settings: Settings, today: date) -> Policy:
    """Work out what the cluster's tags give a Node that has no instance."""
    source = Source.of(Owner.HOST, settings.cluster_name, cluster_tags, today)
    return _join((source,), Facts.of_host(name, cluster_tags), settings)


def resolve(
    instance_name: str,
    instance_tags: Mapping[str, str],
    inherited: Inherited,
    facts: Facts,
    settings: Settings,
    today: date,
) -> Policy:
    """Work out the policy for these facts, any of which may be unknown. Messages use `instance_name`."""
    policy = _join(sources_of(instance_tags, inherited, settings, today), facts, settings)
    return _with_node_group(_naming(policy, instance_name), inherited)


def sources_of(
    instance_tags: Mapping[str, str], inherited: Inherited, settings: Settings, today: date
) -> tuple[Source, ...]:
    """List an instance's sources, from the strongest to the weakest."""
    sources = []
    if group := inherited.group:
        sources.append(Source.of(Owner.GROUP, group.name, group.tags, today))
    if (node_group := inherited.node_group) and node_group.exists:
        sources.append(Source.of(Owner.NODEGROUP, node_group.name, node_group.tags, today))
    sources.append(Source.of(Owner.INSTANCE, _ANY_INSTANCE, instance_tags, today))
    if inherited.cluster_tags is not None:
        sources.append(Source.of(Owner.CLUSTER, settings.cluster_name, inherited.cluster_tags, today))
    return tuple(sources)


def _pool(
    instance_tags: Mapping[str, str], inherited: Inherited, believe_instance: bool
) -> tuple[str, Mapping[str, str]]:
    """Return the name of the instance's group, if it has one, and the tags that name its pool."""
    if inherited.group:
        return inherited.group.name, inherited.group.tags
    return "", instance_tags if believe_instance else {}


def _trusted_tags(
    instance_tags: Mapping[str, str], inherited: Inherited, settings: Settings
) -> list[Mapping[str, str]]:
    """List where `tag:KEY` looks, from the strongest source to the weakest."""
    places = [each.tags for each in (inherited.group, inherited.node_group) if each]
    if settings.trust_instance_tags:
        places.append(instance_tags)
    if inherited.cluster_tags:
        places.append(inherited.cluster_tags)
    return places


def _naming(policy: Policy, instance_name: str) -> Policy:
    """Put the instance's name into the messages about its tags."""
    if not policy.faults and not policy.warnings:
        return policy

    def named(message: str) -> str:
        return message.replace(f"Instance {_ANY_INSTANCE}", f"Instance {instance_name}", 1)

    return replace(
        policy,
        faults=tuple(replace(fault, message=named(fault.message)) for fault in policy.faults),
        warnings=tuple(map(named, policy.warnings)),
        typos=tuple(map(named, policy.typos)),
    )


def _with_node_group(policy: Policy, inherited: Inherited) -> Policy:
    """Add what follows from a managed node group, other than from its tags."""
    group, node_group = inherited.group, inherited.node_group
    if node_group and node_group.exists:
        at_birth = entries_to_copy(node_group)
        return replace(policy, at_birth=at_birth) if at_birth else policy
    if group is None or NODE_GROUP_TAG not in group.tags:
        return policy

    unread = UnreadSource(Owner.NODEGROUP, outranks=frozenset({Owner.CLUSTER, Owner.INSTANCE}))
    policy = replace(policy, unread=(*policy.unread, unread))
    if node_group is None:
        return policy
    warning = (
        f"Group {group.name}: EKS has no node group {node_group.name}, so what that gave stays as it is. "
        f"Correct or delete the group's tag {NODE_GROUP_TAG}."
    )
    return replace(policy, warnings=(*policy.warnings, warning))


@dataclass(frozen=True, eq=False)
class _Parsed:
    """Some sources' rules, strongest first. It is compared by identity, which makes a cheap cache key."""

    rulesets: list[Ruleset]
    allowed: frozenset[str]


def _join(sources: tuple[Source, ...], facts: Facts, settings: Settings) -> Policy:
    """Parse the sources' tags, and apply them to these facts.

    Both steps are cached, so all that an instance costs is the answers to its rules' questions.
    """
    parsed = _parse(sources, settings)
    answers = tuple(tuple(rule.ask(facts) for rule in ruleset.variable) for ruleset in parsed.rulesets)
    return _apply(parsed, answers)


@lru_cache(maxsize=MOST_NODES)
def _parse(sources: tuple[Source, ...], settings: Settings) -> _Parsed:
    rulesets = []
    for source in as_read(sources, trust_instance_tags=settings.trust_instance_tags):
        ruleset = parse_rules(source, settings.allow_protected)
        if source.owner is Owner.INSTANCE and not settings.trust_instance_tags:
            # A node must not be able to stop its own labelling by spoiling the one tag that is still read.
            ruleset.warnings += [fault.message for fault in ruleset.faults]
            ruleset.faults.clear()
        rulesets.append(ruleset)
    return _Parsed(rulesets, settings.allow_protected)


@lru_cache(maxsize=MOST_NODES)
def _apply(parsed: _Parsed, answers: tuple[tuple[Answer, ...], ...]) -> Policy:
    sources = [
        SourceWishes(ruleset, its_answers, parsed.allowed)
        for ruleset, its_answers in zip(parsed.rulesets, answers, strict=True)
    ]
    modes = _autoscaler_modes(sources)
    sure_mode, widest_mode = min(modes, key=autoscaler.MODES.index), max(modes, key=autoscaler.MODES.index)
    for each in sources:
        if widest_mode and each.source.owner is not Owner.HOST:
            each.add_template_tags(sure_mode, widest_mode)

    wishes, may_get = _stronger_wins(sources)
    waits = [each.wait for each in sources if each.wait is not None]
    return Policy(
        wishes=wishes,
        may_get=tuple(may_get),
        faults=tuple(fault for each in sources for fault in each.faults),
        warnings=tuple(warning for each in sources for warning in each.warnings),
        typos=tuple(_possible_renames(parsed.rulesets)),
        tagged=any(map(_has_tag_for_node, sources)),
        approved=frozenset(item for each in sources for item in each.approved),
        approve_keys=frozenset(_approve_keys(parsed.rulesets)),
        unread=_unread_cluster(parsed.rulesets),
        skipped=tuple(SkippedKey(each.source.owner, slot) for each in sources for slot in each.skipped),
        wait_ready=waits[:1] == ["ready"],
        autoscaler_modes=frozenset(modes - {""}),
    )


def _autoscaler_modes(sources: Sequence[SourceWishes]) -> set[str]:
    """Return each mode that the instance may have. The empty one reads no node-template tag."""
    modes: set[str] = set()
    for each in sources:
        modes |= each.possible_modes - {""}
        if each.autoscaler_mode:
            return modes | {each.autoscaler_mode}
    return modes | {""}


def _stronger_wins(sources: Sequence[SourceWishes]) -> tuple[dict[Slot, Wish], list[Wish]]:
    """Lay each source over the weaker ones. Return the wishes that are certain, and those that are not."""
    certain: dict[Slot, Wish] = {}
    possible: list[Wish] = []
    for each in reversed(sources):
        for wish in each.may_get:
            for displaced in [other for other in certain.values() if _may_replace(wish, other)]:
                possible.append(certain.pop(displaced.entry.slot))
            possible.append(wish)
        certain |= each.wishes
        possible = [wish for wish in possible if wish.entry.slot not in each.wishes]
    return certain, [wish for wish in possible if wish.entry.slot not in certain]


def _may_replace(wish: Wish, weaker: Wish) -> bool:
    entry, other = wish.entry, weaker.entry
    if entry.value == other.value or (entry.kind, entry.effect) != (other.kind, other.effect):
        return False
    may_be_any_role = entry.key.startswith(ROLE_PREFIX + "@")
    return entry.key == other.key or (may_be_any_role and other.key.startswith(ROLE_PREFIX))


def _has_tag_for_node(wishes: SourceWishes) -> bool:
    """Many machines share the cluster's tags, so a tag there counts only if its conditions match this one."""
    source = wishes.source
    if source.owner is Owner.HOST:
        return any(rule.conditions.name_hosts for rule in wishes.applied)
    keys = {key for key, _ in source.tags if is_ours(key)}
    if source.owner is Owner.CLUSTER:
        applied = {rule.key for rule in wishes.applied}
        keys -= {rule.key for rule in wishes.ruleset.variable} - applied
    return bool(keys)


def _possible_renames(rulesets: Sequence[Ruleset]) -> Iterator[str]:
    present: set[str] = set()
    for ruleset in rulesets:
        present.update(canonical(key) for key, _ in ruleset.source.tags)
        for meant, warning in ruleset.typos.items():
            if meant not in present:
                yield warning


def _approve_keys(rulesets: Sequence[Ruleset]) -> Iterator[str]:
    for ruleset in rulesets:
        for key, value in ruleset.source.tags:
            if kind_of(key) == APPROVE_TAG and hides_weaker(key, value):
                yield canonical(key)


def _unread_cluster(rulesets: Sequence[Ruleset]) -> tuple[UnreadSource, ...]:
    if any(ruleset.source.owner in {Owner.CLUSTER, Owner.HOST} for ruleset in rulesets):
        return ()
    return UnreadSource(Owner.CLUSTER), UnreadSource(Owner.HOST)
