"""Join the tags of an instance's sources into what its Node should have."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache

from node_labeler.model import MOST_NODES, Entry, Group, Instance, NodeGroup, Owner, Slot
from node_labeler.own_keys import FACTS, FOUND
from node_labeler.settings import Settings
from node_labeler.tags import autoscaler
from node_labeler.tags.facts import NODE_GROUP_TAG, Facts, fact_label
from node_labeler.tags.faults import Fault
from node_labeler.tags.protection import entries_to_copy
from node_labeler.tags.resource import (
    APPROVE_TAG,
    FACTS_TAG,
    Answer,
    Resource,
    Wish,
    canonical,
    hides_weaker,
    is_ours,
    kind_of,
    mistyped_as,
    without_expired,
)

_ANY_INSTANCE = "<id>"
"""This replaces the instance's id while tags are parsed, so that similar instances share a result."""


@dataclass(frozen=True, slots=True)
class Gap:
    """What a source may still ask for, though this run cannot tell: it was not read, or a tag was skipped."""

    source: Owner
    slot: Slot | None = None
    """The one key that is in doubt. None means every key that the source gave."""
    outranks: frozenset[Owner] = frozenset()
    """The sources whose tags must not replace a value that this one gave."""

    def covers(self, slot: Slot, record: str | None) -> bool:
        if self.slot is None:
            return record == self.source
        return slot == self.slot and record in {self.source, FOUND}


@dataclass(frozen=True, slots=True)
class Policy:
    wishes: Mapping[Slot, Wish] = field(default_factory=dict)
    faults: tuple[Fault, ...] = ()
    """The wrong tags that reach this Node. If there are any, `wishes` has only what could be read."""
    tagged: bool = True
    """Whether any source has a tag of ours, even an empty one."""
    warnings: tuple[str, ...] = ()
    approved: frozenset[str] = frozenset()
    """The items of the approve tags that reach this Node today."""
    approve_keys: frozenset[str] = frozenset()
    """The keys of its sources' approve tags that hold today, whichever Nodes they reach."""
    gaps: tuple[Gap, ...] = ()
    typos: tuple[str, ...] = ()
    """The warnings about keys that may be a renamed tag of ours, since that tag is missing."""
    only_cluster: bool = False
    """Whether the cluster is the only source that has a tag of ours."""
    wait_ready: bool = False
    at_birth: tuple[Entry, ...] = ()
    """A managed node group's own labels and taints. A new Node gets them, but EKS still owns them."""

    def leaves_alone(self, slot: Slot, record: str | None) -> bool:
        """Say whether a key with this record stays as it is, because nothing shows that it was revoked."""
        wish = self.wishes.get(slot)
        for gap in self.gaps:
            if gap.covers(slot, record) and (wish is None or wish.owner in gap.outranks):
                return True
        return False

    def checked(self) -> "Policy":
        """Return the policy, or raise `Failure` if a tag is wrong."""
        if self.faults:
            raise self.faults[0].failure
        return self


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
    """Some sources' tags before any fact is known, strongest first.

    It is compared by identity, which makes a cheap cache key.
    """

    resources: list[Resource]


def read_policy(
    instance: Instance,
    group: Group | None,
    settings: Settings,
    *,
    cluster_tags: Mapping[str, str] | None,
    node_group: NodeGroup | None,
    today: date,
    believe_pool: bool = False,
) -> Policy:
    """Work out what the instance's Node should have. None stands for a source that was not read.

    With `believe_pool`, an instance's tags name its pool even if the settings do not trust them.
    """
    # The sources go from the weakest to the strongest.
    sources: dict[Owner, tuple[str, Mapping[str, str]]] = {}
    if cluster_tags is not None:
        sources[Owner.CLUSTER] = settings.cluster_name, cluster_tags
    sources[Owner.INSTANCE] = _ANY_INSTANCE, instance.tags
    if node_group and node_group.exists:
        sources[Owner.NODEGROUP] = node_group.name, node_group.tags
    if group:
        sources[Owner.GROUP] = group.name, group.tags

    trusted = [
        tags
        for owner, (_, tags) in reversed(sources.items())
        if owner is not Owner.INSTANCE or settings.trust_instance_tags
    ]
    group_name = group.name if group else ""
    pool_tags: Mapping[str, str] = {}
    if group:
        pool_tags = group.tags
    elif settings.trust_instance_tags or believe_pool:
        pool_tags = instance.tags

    policy = _join(
        tuple(_Source.of(owner, name, tags, today) for owner, (name, tags) in sources.items()),
        Facts.of_instance(instance, group_name, pool_tags, trusted),
        settings,
        fact_labels=tuple(fact_label(fact, instance, group_name) for fact in FACTS),
        at_birth=entries_to_copy(node_group) if node_group else (),
        managed=group is not None and NODE_GROUP_TAG in group.tags,
    )
    if node_group and not node_group.exists:
        warning = (
            f"Group {group_name}: EKS has no node group {node_group.name}, so what that gave stays as it is. "
            f"Correct or delete the group's tag {NODE_GROUP_TAG}."
        )
        policy = replace(policy, warnings=(*policy.warnings, warning))
    return _naming(policy, instance)


def read_host_policy(name: str, cluster_tags: Mapping[str, str], settings: Settings, today: date) -> Policy:
    """Work out what the cluster's tags give a Node that has no instance.

    Only the tags whose host condition matches the Node apply.
    """
    source = _Source.of(Owner.HOST, settings.cluster_name, cluster_tags, today)
    facts = Facts.of_host(name, cluster_tags)
    return _join((source,), facts, settings, fact_labels=(), at_birth=(), managed=False)


def _naming(policy: Policy, instance: Instance) -> Policy:
    """Put the instance's id into the messages about its tags."""
    if not policy.faults and not policy.warnings:
        return policy

    def named(message: str) -> str:
        return message.replace(f"Instance {_ANY_INSTANCE}", f"Instance {instance.id}", 1)

    return replace(
        policy,
        faults=tuple(replace(fault, message=named(fault.message)) for fault in policy.faults),
        warnings=tuple(map(named, policy.warnings)),
        typos=tuple(map(named, policy.typos)),
    )


@lru_cache(maxsize=4096)
def _is_read(key: str) -> bool:
    return is_ours(key) or key.startswith(autoscaler.PREFIX) or mistyped_as(key) is not None


def _join(
    sources: tuple[_Source, ...],
    facts: Facts,
    settings: Settings,
    *,
    fact_labels: tuple[Entry | None, ...],
    at_birth: tuple[Entry, ...],
    managed: bool,
) -> Policy:
    """Parse the sources' tags, and resolve them with these facts.

    Both steps are cached, so similar instances share the work.
    """
    parsed = _parse(sources, settings)
    answers = tuple(tuple(rule.look_up(facts) for rule in resource.rules) for resource in parsed.resources)
    return _resolve(parsed, answers, fact_labels, at_birth, managed)


@lru_cache(maxsize=MOST_NODES)
def _parse(sources: tuple[_Source, ...], settings: Settings) -> _Parsed:
    resources = []
    hidden: set[str] = set()
    for source in reversed(sources):
        resource = Resource(source.owner, source.name, settings.allow_protected)
        # If a stronger source has the same tag key, this tag is not read. It may be an old copy with a typo
        # that has since been fixed.
        tags = {key: value for key, value in source.tags if canonical(key) not in hidden}
        resources.append(resource)
        if source.owner is Owner.INSTANCE and not settings.trust_instance_tags:
            _read_untrusted(resource, tags)
            continue
        if source.owner is Owner.INSTANCE:
            tags = _without_approvals(resource, tags)
        resource.read(tags)
        hidden.update(canonical(key) for key, value in tags.items() if hides_weaker(key, value))
    if not settings.trust_instance_tags:
        # An untrusted source must not take a key over from the cluster, so it becomes the weakest.
        resources.sort(key=lambda resource: resource.owner is Owner.INSTANCE)
    return _Parsed(resources)


@lru_cache(maxsize=MOST_NODES)
def _resolve(
    parsed: _Parsed,
    answers: tuple[tuple[Answer, ...], ...],
    fact_labels: tuple[Entry | None, ...],
    at_birth: tuple[Entry, ...],
    managed: bool,
) -> Policy:
    resources = [each.resolve(own) for each, own in zip(parsed.resources, answers, strict=True)]
    if mode := next((each.autoscaler_mode for each in resources if each.autoscaler_mode), ""):
        for resource in resources:
            if resource.owner is not Owner.HOST:
                resource.read_autoscaler_tags(resource.tags, mode)

    wishes: dict[Slot, Wish] = {}
    for resource in reversed(resources):
        wishes |= resource.wishes
        for fact, entry in sorted(zip(FACTS, fact_labels, strict=False)):
            if entry and fact in resource.facts:
                wishes[entry.slot] = Wish(entry, resource.owner, FACTS_TAG)
    tagged = {each.owner for each, own in zip(resources, answers, strict=True) if _applies(each, own)}
    return Policy(
        wishes,
        faults=tuple(fault for resource in resources for fault in resource.faults),
        tagged=bool(tagged),
        warnings=tuple(warning for resource in resources for warning in resource.warnings),
        approved=frozenset(item for resource in resources for item in resource.approved),
        approve_keys=frozenset(_approve_keys(resources)),
        gaps=tuple(_gaps(resources, managed)),
        typos=tuple(_possible_renames(resources)),
        only_cluster=tagged == {Owner.CLUSTER},
        wait_ready=next((each.wait for each in resources if each.wait is not None), "") == "ready",
        at_birth=at_birth,
    )


def _approve_keys(resources: list[Resource]) -> Iterator[str]:
    for resource in resources:
        for key, value in resource.tags.items():
            if kind_of(key) == APPROVE_TAG and hides_weaker(key, value):
                yield canonical(key)


def _gaps(resources: list[Resource], managed: bool) -> Iterator[Gap]:
    read = {resource.owner for resource in resources}
    if read.isdisjoint({Owner.CLUSTER, Owner.HOST}):
        yield from (Gap(Owner.CLUSTER), Gap(Owner.HOST))
    if managed and Owner.NODEGROUP not in read:
        yield Gap(Owner.NODEGROUP, outranks=frozenset({Owner.CLUSTER, Owner.INSTANCE}))
    for resource in resources:
        yield from (Gap(resource.owner, slot) for slot in resource.skipped)


def _applies(resource: Resource, answers: tuple[Answer, ...]) -> bool:
    """Say whether the source has a tag of ours.

    Many machines share the cluster's tags, so a tag there counts only if its conditions match this machine.
    """
    matching = [rule for rule, answer in zip(resource.rules, answers, strict=True) if answer is not None]
    if resource.owner is Owner.HOST:
        return any(rule.conditions.reach_hosts for rule in matching)
    keys = set(filter(is_ours, resource.tags))
    if resource.owner is Owner.CLUSTER:
        keys -= {rule.key for rule in resource.rules} - {rule.key for rule in matching}
    return bool(keys)


def _possible_renames(resources: list[Resource]) -> Iterator[str]:
    present: set[str] = set()
    for resource in resources:
        present.update(map(canonical, resource.tags))
        yield from (warning for meant, warning in resource.typos.items() if meant not in present)


def _without_approvals(instance: Resource, tags: Mapping[str, str]) -> dict[str, str]:
    """Leave out an instance's approve tags, since a node may be able to tag its own instance."""
    others = {}
    for key, value in tags.items():
        if kind_of(key) == APPROVE_TAG:
            advice = "ignored, as an instance cannot approve its own loss; put it on a group or the cluster"
            instance.warnings.append(f"{instance.where(key)}: {advice}.")
        else:
            others[key] = value
    return others


def _read_untrusted(instance: Resource, tags: Mapping[str, str]) -> None:
    """Read only the facts tag, whose values come from EC2 and not from the tag."""
    counted = {}
    for key, value in tags.items():
        if canonical(key) == FACTS_TAG:
            counted[key] = value
        elif is_ours(key):
            advice = "ignored, as TrustInstanceTags is false; put it on a group"
            instance.warnings.append(f"{instance.where(key)}: {advice}.")
    instance.read(counted)
    # A node must not be able to stop its own labelling by spoiling the one tag that is still read.
    instance.warnings += (fault.message for fault in instance.faults)
    instance.faults.clear()
