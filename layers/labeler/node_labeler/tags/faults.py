"""What is wrong with a tag. A fault is a value and not an exception, since the other tags still count."""

import re
from dataclasses import dataclass

from node_labeler.model import Owner
from node_labeler.reasons import Failure, Reason
from node_labeler.tags.items import BadItem
from node_labeler.tags.keys import AUTOSCALER_TAG, TAGS, kind_of, near_miss
from node_labeler.tags.references import MissingFact
from node_labeler.tags.sources import Source

_EFFECT = re.compile("no[-_]?(schedule|execute)", re.IGNORECASE)


@dataclass(frozen=True, slots=True, kw_only=True)
class Fault:
    owner: Owner
    """The source that has the tag."""
    tag: str
    message: str
    """It names the source, the tag, the item and the fix."""
    may_hold_taint: bool
    """Whether the Node may lack a taint because this tag cannot be used."""
    lacks_fact: bool
    """Whether the tag is well written, and only refers to a fact that this instance does not have."""

    @classmethod
    def of_item(cls, source: Source, key: str, bad: BadItem) -> "Fault":
        return cls(
            owner=source.owner,
            tag=key,
            message=f"{source.where(key)}, item {bad.item!a}: {bad.problem}.",
            may_hold_taint=_may_hold_taint(source, key),
            lacks_fact=isinstance(bad, MissingFact),
        )

    @classmethod
    def of_unknown_key(cls, source: Source, key: str) -> "Fault":
        near = near_miss(key)
        fix = f"did you mean {near}?" if near else f"use one of {', '.join(TAGS)}."
        return cls(
            owner=source.owner,
            tag=key,
            message=f"{source.where(key)}: there is no such tag; {fix}",
            may_hold_taint=_may_hold_taint(source, key),
            lacks_fact=False,
        )

    @property
    def failure(self) -> Failure:
        return Failure(Reason.INVALID_TAGS, self.message)


def _may_hold_taint(source: Source, key: str) -> bool:
    meant = kind_of(key) if kind_of(key) in TAGS else near_miss(key)
    if meant == AUTOSCALER_TAG or "taint" in key.lower():
        return True
    return any(_EFFECT.search(value) for each, value in source.tags if each == key)
