"""The resources whose tags reach a Node, and which of their tags are read.

From the strongest to the weakest, the sources are the Auto Scaling group, the managed node group, the
instance and the cluster. If two have a tag with the same key, only the stronger one's is read.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache

from node_labeler.model import Owner
from node_labeler.tags import autoscaler
from node_labeler.tags.approvals import has_expired, last_day
from node_labeler.tags.keys import APPROVE_TAG, FACTS_TAG, canonical, is_ours, kind_of, mistyped_as

_TITLES = {Owner.NODEGROUP: "Node group", Owner.HOST: "Cluster"}


@dataclass(frozen=True, slots=True)
class Source:
    """One resource with its tags. It can be a cache's key, so that similar instances share their work."""

    owner: Owner
    name: str
    tags: tuple[tuple[str, str], ...]
    ignored: tuple[str, ...] = ()
    """A warning for each tag of ours that it has, but that is not read from such a source."""

    @classmethod
    def of(cls, owner: Owner, name: str, tags: Mapping[str, str], today: date) -> "Source":
        """Keep only the tags that can affect a Node today."""
        kept = []
        for key, value in tags.items():
            if _may_matter(key) and not (kind_of(key) == APPROVE_TAG and has_expired(value, today)):
                kept.append((key, value))
        return cls(owner, name, tuple(sorted(kept)))

    def where(self, key: str) -> str:
        """Name one of its tags, to begin a message."""
        if not self.name:
            return f"Tag {key!a}"
        title = _TITLES.get(self.owner, self.owner.capitalize())
        return f"{title} {self.name}, tag {key!a}"


def as_read(sources: Iterable[Source], *, trust_instance_tags: bool) -> list[Source]:
    """Return the sources with only the tags that are read. Both go from the strongest to the weakest."""
    read, untrusted = [], []
    hidden: set[str] = set()
    for source in sources:
        # A hidden tag is not even judged. It may be an old copy, with a typo that has since been fixed.
        source = replace(source, tags=tuple(tag for tag in source.tags if canonical(tag[0]) not in hidden))
        if source.owner is Owner.INSTANCE and not trust_instance_tags:
            # An untrusted source must not take a key over from the cluster, so it becomes the weakest.
            untrusted.append(_only_facts(source))
            continue
        if source.owner is Owner.INSTANCE:
            source = _without_approvals(source)
        hidden.update(canonical(key) for key, value in source.tags if hides_weaker(key, value))
        read.append(source)
    return read + untrusted


def hides_weaker(key: str, value: str) -> bool:
    """Say whether the tag replaces a weaker source's with the same key. A spoilt approval does not."""
    return kind_of(key) != APPROVE_TAG or last_day(value) is not None


@lru_cache(maxsize=4096)
def _may_matter(key: str) -> bool:
    return is_ours(key) or key.startswith(autoscaler.PREFIX) or mistyped_as(key) is not None


def _without_approvals(instance: Source) -> Source:
    """Leave out an instance's approve tags, since a node may be able to tag its own instance."""
    advice = "ignored, as an instance cannot approve its own loss; put it on a group or the cluster"
    tags, ignored = [], []
    for key, value in instance.tags:
        if kind_of(key) == APPROVE_TAG:
            ignored.append(f"{instance.where(key)}: {advice}.")
        else:
            tags.append((key, value))
    return replace(instance, tags=tuple(tags), ignored=tuple(ignored))


def _only_facts(instance: Source) -> Source:
    """Keep only the facts tag, whose values come from EC2 and not from the tag."""
    advice = "ignored, as TrustInstanceTags is false; put it on a group"
    tags, ignored = [], []
    for key, value in instance.tags:
        if canonical(key) == FACTS_TAG:
            tags.append((key, value))
        elif is_ours(key):
            ignored.append(f"{instance.where(key)}: {advice}.")
    return replace(instance, tags=tuple(tags), ignored=tuple(ignored))
