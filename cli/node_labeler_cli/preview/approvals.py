"""The approve tags that would let some steps through, each whole and ready to paste."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import Entry, Owner
from node_labeler.own_keys import belongs_in_ledger
from node_labeler.tags.approvals import last_day, offer_approvals
from node_labeler.tags.keys import APPROVE_TAG, canonical, free_approve_keys, kind_of
from node_labeler_cli.preview.overlay import CLUSTER, Holder, HolderName, sources_of
from node_labeler_cli.preview.reading import Reading
from node_labeler_cli.preview.steps import Step

MOST_TAGS = 10
"""A kubelet can claim thousands of keys for us, so no source is offered more tags than this."""


@dataclass(frozen=True)
class Approval:
    holder: HolderName
    key: str
    value: str


def approvals_for(
    steps: Sequence[Step], edited: Collection[Holder], snapshot: Snapshot, reading: Reading
) -> list[Approval]:
    """Offer tags under keys that are not in use, so that each adds to the approvals that a Node has.

    A tag with the key of another would replace it, hide it, or be hidden by it.
    """
    by_source: dict[Holder, list[Step]] = defaultdict(list)
    for step in steps:
        if source := _place(step, edited, snapshot):
            by_source[source].append(step)

    today = reading.now.date()
    approvals: list[Approval] = []
    offered: dict[Holder, list[str]] = defaultdict(list)
    for source, its_steps in sorted(by_source.items()):
        neighbours: set[Holder] = set()
        for step in its_steps:
            neighbours.update(_sources_that_approve(step, snapshot))
        taken: set[str] = set()
        for neighbour in neighbours:
            taken.update(offered[neighbour])
            taken.update(_keys_in_use(neighbour.tags(snapshot) or {}, today))

        holder = source.named(snapshot, reading.settings.cluster_name)
        values = _values({step.to_name for step in its_steps}, today)
        for key, value in zip(free_approve_keys(taken), values, strict=False):
            approvals.append(Approval(holder, key, value))
            offered[source].append(key)
    return approvals


def _sources_that_approve(step: Step, snapshot: Snapshot) -> list[Holder]:
    """List them, strongest first. An instance cannot approve its own loss."""
    sources = [source for source in sources_of(step.row) if source.owner is not Owner.INSTANCE]
    return [source for source in sources if source.tags(snapshot) is not None]


def _place(step: Step, edited: Collection[Holder], snapshot: Snapshot) -> Holder | None:
    """Prefer the source that is being edited. None means that only `apply` can approve the step."""
    sources = _sources_that_approve(step, snapshot)
    for source in sources:
        if source in edited:
            return source
    if step.from_cluster and CLUSTER in sources:
        return CLUSTER
    return sources[0] if sources else None


def _values(entries: set[Entry], today: date) -> list[str]:
    values = offer_approvals(entries, today)
    if len(values) <= MOST_TAGS:
        return values
    # Ordinary labels must not crowd out the roles and taints.
    ordinary = {entry for entry in entries if belongs_in_ledger(entry.slot)}
    values = offer_approvals(entries - ordinary, today)
    values += offer_approvals(ordinary, today)
    return values[:MOST_TAGS]


def _keys_in_use(tags: Mapping[str, str], today: date) -> Iterator[str]:
    """Give the key of each approve tag that holds today. Any other may as well be replaced."""
    for key, value in tags.items():
        if kind_of(key) == APPROVE_TAG and (day := last_day(value)) and day >= today:
            yield canonical(key)
