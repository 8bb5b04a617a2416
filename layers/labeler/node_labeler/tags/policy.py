"""Join a group's tags and its instance's into what the Node should have."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from node_labeler.model import Group, Instance, Owner, Slot
from node_labeler.reasons import Failure
from node_labeler.settings import Settings
from node_labeler.tags.facts import fact_label
from node_labeler.tags.resource import FACTS_TAG, Resource, Wish, canonical, is_ours


@dataclass(frozen=True, slots=True)
class Policy:
    wishes: Mapping[Slot, Wish] = field(default_factory=dict)
    tagged: bool = True
    """Whether either resource has a tag of ours, even an empty one."""
    in_group: bool = True
    warnings: tuple[str, ...] = ()


def read_policy(instance: Instance, group: Group | None, settings: Settings) -> Policy:
    """Raises `Failure` if any tag is wrong: half a policy could open a dedicated Node to every pod."""
    group_tags = group.tags if group else {}
    own_tags = _own_tags(instance, group_tags)
    shared = Resource(Owner.GROUP, group.name if group else "", settings.allow_protected)
    own = Resource(Owner.INSTANCE, instance.id, settings.allow_protected)
    if not settings.trust_instance_tags:
        own.warnings += [
            f"Instance {instance.id}, tag {key!a}: ignored, as TrustInstanceTags is false; put it on a group."
            for key in own_tags
            if is_ours(key) and canonical(key) != FACTS_TAG
        ]
        own_tags = {key: value for key, value in own_tags.items() if canonical(key) == FACTS_TAG}
    shared.read(group_tags)
    try:
        own.read(own_tags)
    except Failure as failure:
        if settings.trust_instance_tags:
            raise
        # Otherwise a node could keep a revoked role by spoiling the one tag that is still read.
        own.warnings.append(failure.message)

    if mode := shared.autoscaler_mode or own.autoscaler_mode:
        shared.read_autoscaler_tags(group_tags, mode)
        own.read_autoscaler_tags(own_tags, mode)

    wishes: dict[Slot, Wish] = {}
    for resource in (own, shared):
        wishes |= resource.wishes
        for fact in sorted(resource.facts):
            if entry := fact_label(fact, instance, shared.name):
                wishes[entry.slot] = Wish(entry, resource.owner, FACTS_TAG)
    return Policy(
        wishes,
        tagged=any(map(is_ours, [*group_tags, *own_tags])),
        in_group=group is not None,
        warnings=(*shared.warnings, *own.warnings),
    )


def _own_tags(instance: Instance, group_tags: Mapping[str, str]) -> dict[str, str]:
    """A key that the group also has is dropped unread: it may be an old copy of a typo since fixed."""
    shadowed = set(map(canonical, group_tags))
    return {key: value for key, value in instance.tags.items() if canonical(key) not in shadowed}
