"""The approve tags that would let some steps through, each whole and ready to paste."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import count

from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import Owner
from node_labeler.settings import Settings
from node_labeler.tags.approvals import has_expired, offer_approvals
from node_labeler.tags.items import BadItem
from node_labeler.tags.resource import APPROVE_TAG, canonical, numbered_tag, split_tag
from node_labeler_cli.plan.effect import Step
from node_labeler_cli.plan.overlay import CLUSTER, Source, sources_of

MOST_TAGS = 5
"""A kubelet can claim thousands of keys for us, so no source is offered more tags than this."""


@dataclass(frozen=True)
class Approval:
    source: Source
    key: str
    value: str


def approvals_for(
    steps: Sequence[Step], edited: Collection[Source], snapshot: Snapshot, settings: Settings, today: date
) -> list[Approval]:
    wanted: dict[Source, list[Step]] = defaultdict(list)
    for step in steps:
        wanted[_place(step, edited, snapshot, settings, today)].append(step)
    approvals = []
    for source, same in sorted(wanted.items()):
        # The new tag replaces or hides the approvals that reach the Node now, so it repeats them.
        kept = {x for step in same if step.row.decision.desired for x in step.row.decision.desired.approved}
        values = offer_approvals((step.change.before or step.change.entry for step in same), kept, today)
        keys = _free_keys(source.tags(snapshot) or {})
        approvals += [Approval(source, *tag) for tag in zip(keys, values[:MOST_TAGS], strict=False)]
    return approvals


def _place(
    step: Step, edited: Collection[Source], snapshot: Snapshot, settings: Settings, today: date
) -> Source:
    """Choose the source that is being edited, unless a stronger one has an approve tag that would hide it."""
    readable = {
        source: tags
        for source in sources_of(step.row)
        if (tags := source.tags(snapshot)) is not None
        if source.owner is not Owner.INSTANCE or settings.trust_instance_tags
    }
    for source, tags in readable.items():
        hides = any(canonical(k) == APPROVE_TAG and not has_expired(v, today) for k, v in tags.items())
        if hides or source in edited:
            return source
    return CLUSTER if step.from_cluster else next(iter(readable), CLUSTER)


def _free_keys(tags: Mapping[str, str]) -> Iterator[str]:
    """Skip the approve tags that have a condition, since they may be meant for other Nodes."""
    taken = {canonical(key) for key, value in tags.items() if _has_condition(key, value)}
    return (key for number in count(1) if (key := numbered_tag("approve", number)) not in taken)


def _has_condition(key: str, value: str) -> bool:
    with suppress(BadItem):
        return bool(split_tag(key, value)[0])
    return False
