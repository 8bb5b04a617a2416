"""Join the tags of an instance's sources into what its Node should have."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from node_labeler.ledger import belongs_in_ledger
from node_labeler.markers import FACTS, FOUND, marker
from node_labeler.model import Entry, Group, Instance, Owner, Slot
from node_labeler.reasons import Failure
from node_labeler.settings import Settings
from node_labeler.tags import autoscaler
from node_labeler.tags.facts import fact_label
from node_labeler.tags.resource import FACTS_TAG, Resource, Wish, canonical, is_ours, mistyped_as

_ANY_INSTANCE = "<id>"
"""This stands for the instance's id while tags are parsed, so that like instances share the work."""

_Resources = list[tuple[Resource, dict[str, str]]]
"""Each source as it was read, strongest first, with those of its tags that count."""


@dataclass(frozen=True, slots=True)
class Settled:
    """What a Node looks like when it needs no write, in a form that is quick to compare."""

    labels: Mapping[str, str]
    taints: frozenset[Entry]
    required_markers: frozenset[str]
    allowed_markers: frozenset[tuple[str, str]]
    allowed_in_ledger: Mapping[Slot, str]


@dataclass(frozen=True)
class Policy:
    wishes: Mapping[Slot, Wish] = field(default_factory=dict)
    tagged: bool = True
    """Whether any source has a tag of ours, even an empty one."""
    in_group: bool = True
    warnings: tuple[str, ...] = ()
    approved: frozenset[str] = frozenset()
    """The roles and keys that may be lost without asking."""
    kept: Mapping[Slot, Owner] = field(default_factory=dict)
    """The keys that stay if this source gave them, because its node-template tag for them was skipped."""
    typos: tuple[str, ...] = ()
    """The warnings about keys that may be a renamed tag of ours, since that tag is missing."""
    autoscaler_mode: str = ""

    @cached_property
    def settled(self) -> "Settled":
        entries = [wish.entry for wish in self.wishes.values()]
        owners = {slot: wish.owner.value for slot, wish in self.wishes.items()}
        taints = frozenset(entry for entry in entries if entry.kind == "taint")
        return Settled(
            labels={entry.key: entry.value for entry in entries if entry.kind == "label"},
            taints=taints,
            required_markers=frozenset(
                marker(slot)
                for slot, wish in self.wishes.items()
                if not belongs_in_ledger(slot) and (wish.entry.kind == "label" or wish.from_template)
            ),
            allowed_markers=frozenset((marker(slot), owner) for slot, owner in owners.items())
            | {(marker(taint.slot), FOUND) for taint in taints},
            allowed_in_ledger=owners,
        )


@dataclass(frozen=True, slots=True)
class _Source:
    """The tags of one resource that can affect a Node."""

    owner: Owner
    name: str
    tags: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, owner: Owner, name: str, tags: Mapping[str, str]) -> "_Source":
        return cls(owner, name, tuple(sorted(tag for tag in tags.items() if _is_read(tag[0]))))


def read_policy(instance: Instance, group: Group | None, settings: Settings) -> Policy:
    """Raises `Failure` if any tag is wrong: half a policy could open a dedicated Node to every pod."""
    # The sources are listed from the weakest to the strongest.
    sources = [_Source.of(Owner.INSTANCE, _ANY_INSTANCE, instance.tags)]
    if group:
        sources.append(_Source.of(Owner.GROUP, group.name, group.tags))
    facts = tuple(fact_label(fact, instance, group.name if group else "") for fact in FACTS)
    found = _join(tuple(sources), facts, settings)

    def named(message: str) -> str:
        return message.replace(f"Instance {_ANY_INSTANCE}", f"Instance {instance.id}", 1)

    if isinstance(found, Failure):
        raise Failure(found.reason, named(found.message))
    if not found.warnings:
        return found
    return replace(found, warnings=tuple(map(named, found.warnings)), typos=tuple(map(named, found.typos)))


@lru_cache(maxsize=4096)
def _is_read(key: str) -> bool:
    return is_ours(key) or key.startswith(autoscaler.PREFIX) or mistyped_as(key) is not None


@lru_cache(maxsize=1024)
def _join(
    sources: tuple[_Source, ...], facts: tuple[Entry | None, ...], settings: Settings
) -> Policy | Failure:
    """The failure is returned, so that it is cached too."""
    try:
        resources = _read(sources, settings)
    except Failure as failure:
        return failure.with_traceback(None)
    wishes: dict[Slot, Wish] = {}
    for resource, _ in reversed(resources):
        wishes |= resource.wishes
        for fact, entry in sorted(zip(FACTS, facts, strict=True)):
            if entry and fact in resource.facts:
                wishes[entry.slot] = Wish(entry, resource.owner, FACTS_TAG)
    return Policy(
        wishes,
        tagged=any(is_ours(key) for _, tags in resources for key in tags),
        in_group=any(source.owner is Owner.GROUP for source in sources),
        warnings=tuple(warning for resource, _ in resources for warning in resource.warnings),
        approved=frozenset(key for resource, _ in resources for key in resource.approved),
        kept={slot: resource.owner for resource, _ in reversed(resources) for slot in resource.kept},
        typos=tuple(_possible_renames(resources)),
        autoscaler_mode=_autoscaler_mode(resources),
    )


def _read(sources: tuple[_Source, ...], settings: Settings) -> _Resources:
    resources = []
    shadowed: set[str] = set()
    for source in reversed(sources):
        resource = Resource(source.owner, source.name, settings.allow_protected)
        # A key that a stronger source has is dropped unread: it may be an old copy of a typo since fixed.
        tags = {key: value for key, value in source.tags if canonical(key) not in shadowed}
        if source.owner is Owner.INSTANCE and not settings.trust_instance_tags:
            tags = _read_untrusted(resource, tags)
        else:
            resource.read(tags)
            shadowed.update(map(canonical, tags))
        resources.append((resource, tags))
    if mode := _autoscaler_mode(resources):
        for resource, tags in resources:
            resource.read_autoscaler_tags(tags, mode)
    return resources


def _autoscaler_mode(resources: _Resources) -> str:
    return next(filter(None, (resource.autoscaler_mode for resource, _ in resources)), "")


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
