"""Join the tags of an instance's sources into what its Node should have."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache

from node_labeler.model import MOST_NODES, Entry, Group, Instance, NodeGroup, Owner, Slot
from node_labeler.own_keys import FACTS, FOUND, belongs_in_ledger
from node_labeler.reasons import Failure
from node_labeler.settings import Settings
from node_labeler.tags import autoscaler
from node_labeler.tags.facts import NODE_GROUP_TAG, Facts, fact_label
from node_labeler.tags.protection import entries_to_copy
from node_labeler.tags.resource import (
    FACTS_TAG,
    Answer,
    Resource,
    Wish,
    canonical,
    is_ours,
    mistyped_as,
    without_expired,
)

_ANY_INSTANCE = "<id>"
"""This replaces the instance's id while tags are parsed, so that similar instances share a result."""

_Resources = list[tuple[Resource, dict[str, str]]]
"""Each source as it was read, strongest first, with those of its tags that count."""


@dataclass(frozen=True, slots=True)
class Gap:
    """What a source may still ask for, though this run cannot tell: it was not read, or a tag was skipped."""

    source: Owner
    slot: Slot | None = None
    """The one key that is in doubt. None means every key that the source gave."""
    outranks: frozenset[Owner] = frozenset()
    """The sources whose tags must not replace a value that this one gave."""

    def covers(self, slot: Slot, record: str | None) -> bool:
        return slot == self.slot and record in {self.source, FOUND} if self.slot else record == self.source


_LEFT_GROUP = [Gap(each, outranks=frozenset({Owner.CLUSTER})) for each in (Owner.GROUP, Owner.NODEGROUP)]
"""An instance that leaves its group keeps what the group gave, whatever the cluster's defaults are."""


@dataclass(frozen=True, slots=True)
class Policy:
    wishes: Mapping[Slot, Wish] = field(default_factory=dict)
    tagged: bool = True
    """Whether any source has a tag of ours, even an empty one."""
    in_group: bool = True
    warnings: tuple[str, ...] = ()
    approved: frozenset[str] = frozenset()
    """The roles and keys that may be lost without asking."""
    gaps: tuple[Gap, ...] = ()
    typos: tuple[str, ...] = ()
    """The warnings about keys that may be a renamed tag of ours, since that tag is missing."""
    only_cluster: bool = False
    """Whether the cluster is the only source that has a tag of ours."""
    wait_ready: bool = False
    at_birth: tuple[Entry, ...] = ()
    """A managed node group's own labels and taints.

    They are written when the gate is lifted, but EKS still owns them.
    """

    def leaves_alone(self, slot: Slot, record: str | None) -> bool:
        """Say whether a key with this record stays as it is, because nothing shows that it was revoked."""
        wish, gaps = self.wishes.get(slot), self.gaps
        # Any kubelet could claim in its ledger to have been in a group, and so keep its own value.
        if not (self.in_group or (wish and belongs_in_ledger(slot))):
            gaps = (*gaps, *_LEFT_GROUP)
        return any(gap.covers(slot, record) and (not wish or wish.owner in gap.outranks) for gap in gaps)


@dataclass(frozen=True, slots=True)
class _Source:
    """The tags of one resource that can affect a Node."""

    owner: Owner
    name: str
    tags: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, owner: Owner, name: str, tags: Mapping[str, str], today: date) -> "_Source":
        read = {key: value for key, value in tags.items() if _is_read(key)}
        return cls(owner, name, tuple(sorted(without_expired(read, today).items())))


@dataclass(frozen=True, eq=False)
class _Parsed:
    """Some sources' tags before any fact is known.

    It is compared by identity, which makes a cheap cache key.
    """

    resources: _Resources


def read_policy(
    instance: Instance,
    group: Group | None,
    settings: Settings,
    *,
    cluster_tags: Mapping[str, str] | None = None,
    node_group: NodeGroup | None = None,
    today: date = date.min,
) -> Policy:
    """Work out what the instance's Node should have.

    Raises `Failure` if any tag is wrong, since half a policy could open a dedicated Node to every pod.
    """
    # These are the sources, from the weakest to the strongest. None stands for one that was not read.
    sources = {
        Owner.CLUSTER: None if cluster_tags is None else (settings.cluster_name, cluster_tags),
        Owner.INSTANCE: (_ANY_INSTANCE, instance.tags),
        Owner.NODEGROUP: (node_group.name, node_group.tags) if node_group and node_group.exists else None,
        Owner.GROUP: (group.name, group.tags) if group else None,
    }
    read = {owner: source for owner, source in sources.items() if source}
    trusted = {
        o: tags for o, (_, tags) in read.items() if o is not Owner.INSTANCE or settings.trust_instance_tags
    }
    group_name = group.name if group else ""
    pool_tags = trusted.get(Owner.GROUP if group else Owner.INSTANCE, {})
    facts = Facts.of_instance(instance, group_name, pool_tags, [*reversed(trusted.values())])
    policy = _join(
        tuple(_Source.of(owner, *source, today) for owner, source in read.items()),
        facts,
        settings,
        fact_labels=tuple(fact_label(fact, instance, group_name) for fact in FACTS),
        at_birth=entries_to_copy(node_group) if node_group else (),
        managed=group is not None and NODE_GROUP_TAG in group.tags,
    )

    def named(message: str) -> str:
        return message.replace(f"Instance {_ANY_INSTANCE}", f"Instance {instance.id}", 1)

    if isinstance(policy, Failure):
        raise Failure(policy.reason, named(policy.message))
    if node_group and not node_group.exists:
        warning = (
            f"Group {group_name}: EKS has no node group {node_group.name}, so what that gave stays as it is. "
            f"Correct or delete the group's tag {NODE_GROUP_TAG}."
        )
        policy = replace(policy, warnings=(*policy.warnings, warning))
    if not any(_ANY_INSTANCE in warning for warning in policy.warnings):
        return policy
    return replace(policy, warnings=tuple(map(named, policy.warnings)), typos=tuple(map(named, policy.typos)))


def read_host_policy(name: str, cluster_tags: Mapping[str, str], settings: Settings, today: date) -> Policy:
    """Work out what the cluster's tags give a Node that has no instance.

    Only the tags whose host condition matches the Node apply.
    """
    source = _Source.of(Owner.HOST, settings.cluster_name, cluster_tags, today)
    policy = _join((source,), Facts.of_host(name, cluster_tags), settings)
    if isinstance(policy, Failure):
        raise Failure(policy.reason, policy.message)
    return policy


@lru_cache(maxsize=4096)
def _is_read(key: str) -> bool:
    return is_ours(key) or key.startswith(autoscaler.PREFIX) or mistyped_as(key) is not None


def _join(
    sources: tuple[_Source, ...],
    facts: Facts,
    settings: Settings,
    fact_labels: tuple[Entry | None, ...] = (),
    at_birth: tuple[Entry, ...] = (),
    managed: bool = False,
) -> Policy | Failure:
    """Parse the sources' tags, and resolve them with these facts.

    Both steps are cached, so similar instances share the work. A failure is returned rather than raised, so
    that it is cached too.
    """
    parsed = _parse(sources, settings)
    if isinstance(parsed, Failure):
        return parsed
    answers = tuple(tuple(rule.look_up(facts) for rule in resource.rules) for resource, _ in parsed.resources)
    return _resolve(parsed, answers, fact_labels, at_birth, managed)


@lru_cache(maxsize=MOST_NODES)
def _parse(sources: tuple[_Source, ...], settings: Settings) -> _Parsed | Failure:
    resources = []
    shadowed: set[str] = set()
    for source in reversed(sources):
        resource = Resource(source.owner, source.name, settings.allow_protected)
        # If a stronger source has the same tag key, this tag is not read. It may be an old copy with a typo
        # that has since been fixed.
        tags = {key: value for key, value in source.tags if canonical(key) not in shadowed}
        if source.owner is Owner.INSTANCE and not settings.trust_instance_tags:
            tags = _read_untrusted(resource, tags)
        else:
            try:
                resource.read(tags, scoped=True)
            except Failure as failure:
                return failure.with_traceback(None)
            shadowed.update(map(canonical, tags))
        resources.append((resource, tags))
    if not settings.trust_instance_tags:
        # An untrusted source must not take a key over from the cluster, so it becomes the weakest.
        resources.sort(key=lambda each: each[0].owner is Owner.INSTANCE)
    return _Parsed(resources)


@lru_cache(maxsize=MOST_NODES)
def _resolve(
    parsed: _Parsed,
    answers: tuple[tuple[Answer, ...], ...],
    fact_labels: tuple[Entry | None, ...],
    at_birth: tuple[Entry, ...],
    managed: bool,
) -> Policy | Failure:
    try:
        resources = [
            (each.resolve(own), tags) for (each, tags), own in zip(parsed.resources, answers, strict=True)
        ]
        if mode := next(filter(None, (each.autoscaler_mode for each, _ in resources)), ""):
            for resource, tags in resources:
                resource.read_autoscaler_tags(tags if resource.owner is not Owner.HOST else {}, mode)
    except Failure as failure:
        return failure.with_traceback(None)

    wishes: dict[Slot, Wish] = {}
    for resource, _ in reversed(resources):
        wishes |= resource.wishes
        for fact, entry in sorted(zip(FACTS, fact_labels, strict=False)):
            if entry and fact in resource.facts:
                wishes[entry.slot] = Wish(entry, resource.owner, FACTS_TAG)
    tagged = {
        resource.owner
        for (resource, tags), own in zip(resources, answers, strict=True)
        if _applies(resource, tags, own)
    }
    return Policy(
        wishes,
        tagged=bool(tagged),
        in_group=any(resource.owner is Owner.GROUP for resource, _ in resources),
        warnings=tuple(warning for resource, _ in resources for warning in resource.warnings),
        approved=frozenset(key for resource, _ in resources for key in resource.approved),
        gaps=tuple(_gaps(resources, managed)),
        typos=tuple(_possible_renames(resources)),
        only_cluster=tagged == {Owner.CLUSTER},
        wait_ready=next((each.wait for each, _ in resources if each.wait is not None), "") == "ready",
        at_birth=at_birth,
    )


def _gaps(resources: _Resources, managed: bool) -> Iterator[Gap]:
    unread = set(Owner) - {resource.owner for resource, _ in resources}
    # A host's tags are the cluster's, and `in_group` speaks for the group.
    yield from map(Gap, unread - {Owner.GROUP} if Owner.CLUSTER in unread else unread & {Owner.NODEGROUP})
    if managed and Owner.NODEGROUP in unread:
        yield Gap(Owner.NODEGROUP, outranks=frozenset({Owner.CLUSTER, Owner.INSTANCE}))
    yield from (Gap(resource.owner, slot) for resource, _ in resources for slot in resource.skipped)


def _applies(resource: Resource, tags: Mapping[str, str], answers: tuple[Answer, ...]) -> bool:
    """Say whether the source has a tag of ours.

    Many machines share the cluster's tags, so a tag there counts only if its conditions match this machine.
    """
    matching = [rule for rule, answer in zip(resource.rules, answers, strict=True) if answer is not None]
    if resource.owner is Owner.HOST:
        return any(rule.conditions.reach_hosts for rule in matching)
    elsewhere = {rule.key for rule in resource.rules} - {rule.key for rule in matching}
    return any(is_ours(key) and not (resource.owner is Owner.CLUSTER and key in elsewhere) for key in tags)


def _possible_renames(resources: _Resources) -> Iterator[str]:
    present: set[str] = set()
    for resource, tags in resources:
        present.update(map(canonical, tags))
        yield from (warning for meant, warning in resource.typos.items() if meant not in present)


def _read_untrusted(resource: Resource, tags: Mapping[str, str]) -> dict[str, str]:
    """Read only the facts tag, whose values come from EC2 and not from the tag."""
    counted = {key: value for key, value in tags.items() if canonical(key) == FACTS_TAG}
    resource.warnings += [
        f"Instance {resource.name}, tag {key!a}: ignored, as TrustInstanceTags is false; put it on a group."
        for key in tags
        if is_ours(key) and key not in counted
    ]
    try:
        resource.read(counted)
    except Failure as failure:
        # Otherwise a node could keep a revoked role by spoiling the one tag that is still read.
        resource.warnings.append(failure.message)
    return counted
