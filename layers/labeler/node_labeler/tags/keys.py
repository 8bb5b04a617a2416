"""The keys of our tags, as people type and mistype them."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from functools import lru_cache
from itertools import count

from node_labeler.tags.typos import resembled_tag

PREFIX = "node-labeler:"
ROLES_TAG = PREFIX + "roles"
LABELS_TAG = PREFIX + "labels"
TAINTS_TAG = PREFIX + "taints"
FACTS_TAG = PREFIX + "facts"
AUTOSCALER_TAG = PREFIX + "autoscaler-tags"
APPROVE_TAG = PREFIX + "approve"
ANNOTATIONS_TAG = PREFIX + "annotations"
WAIT_TAG = PREFIX + "wait"

TAGS = (ROLES_TAG, LABELS_TAG, TAINTS_TAG, FACTS_TAG, AUTOSCALER_TAG, APPROVE_TAG, ANNOTATIONS_TAG, WAIT_TAG)
_TAKE_A_SUFFIX = (ROLES_TAG, LABELS_TAG, TAINTS_TAG, APPROVE_TAG, ANNOTATIONS_TAG)


@lru_cache(maxsize=4096)
def canonical(key: str) -> str:
    """Normalise the case and spacing of one of our own tag keys. Return any other key as it is."""
    folded = "".join(key.split()).lower()
    return folded if folded.startswith(PREFIX) else key


def is_ours(key: str) -> bool:
    return canonical(key).startswith(PREFIX)


def kind_of(key: str) -> str:
    """Return a tag's canonical key without its suffix, if that kind of tag takes one."""
    stem = ":".join(canonical(key).split(":")[:2])
    return stem if stem in _TAKE_A_SUFFIX else canonical(key)


def numbered_tag(kind: str, number: int) -> str:
    """Return the key of a resource's nth tag of one kind. The first needs no suffix."""
    return PREFIX + kind + (f":{number}" if number > 1 else "")


def free_approve_keys(taken: Collection[str]) -> Iterator[str]:
    """Yield the keys for new approve tags. With a key that is in use, one would replace or hide another."""
    for number in count(1):
        key = numbered_tag("approve", number)
        if key not in taken:
            yield key


def mistyped_as(key: str) -> str | None:
    """Return the tag of ours that someone else's key nearly spells, such as node_labeler:roles."""
    return None if is_ours(key) else resembled_tag(key, TAGS)


def near_miss(key: str) -> str | None:
    """Guess which tag of ours a key was meant to be. This is looser than `mistyped_as`, and only advises."""
    if "label" not in key.lower():
        return None
    near = get_close_matches(canonical(key).lower(), TAGS, n=1, cutoff=0.85)
    return near[0] if near else None
