"""The approve tags that would let some steps through, each whole and ready to paste."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import Entry, Owner
from node_labeler.own_keys import belongs_in_ledger
from node_labeler.tags.approvals import OFFERED_FOR, last_day, offer_approvals
from node_labeler.tags.conditions import Condition
from node_labeler.tags.keys import APPROVE_TAG, canonical, free_approve_keys, kind_of
from node_labeler_cli.preview.new_nodes import NextLoss
from node_labeler_cli.preview.next_node import PoolFate
from node_labeler_cli.preview.overlay import CLUSTER, Holder, HolderName, sources_of
from node_labeler_cli.preview.pool_conditions import IdleCondition
from node_labeler_cli.preview.reading import Reading
from node_labeler_cli.preview.steps import Step
from node_labeler_cli.preview.workloads.find import Stranding

MOST_TAGS = 10
"""A kubelet can claim thousands of keys for us, so no source is offered more tags than this."""


@dataclass(frozen=True)
class Approval:
    holder: HolderName
    key: str
    value: str


@dataclass(frozen=True, kw_only=True)
class ApprovalRequest:
    """Something that an approve tag would have to name, and the Node for which it must hold."""

    subject: Entry | Condition
    sources: Sequence[Holder]
    """The Node's sources, strongest first."""
    prefers_cluster: bool
    keys_in_use: Collection[str] = ()
    """The keys of the approve tags on sources that do not exist yet."""


def request_for_step(step: Step) -> ApprovalRequest:
    return ApprovalRequest(
        subject=step.to_name, sources=sources_of(step.row), prefers_cluster=step.from_cluster
    )


def request_for_next_loss(loss: NextLoss) -> ApprovalRequest:
    node = loss.node
    sources = [CLUSTER]
    if node.group:
        sources = [Holder(Owner.GROUP, node.group), Holder(Owner.NODEGROUP, node.group), CLUSTER]
    # A tag on a group that is replaced would go with it.
    prefers_cluster = loss.from_cluster or node.fate is PoolFate.REPLACED
    keys = node.after.approve_keys if node.after else ()
    return ApprovalRequest(
        subject=loss.to_name, sources=sources, prefers_cluster=prefers_cluster, keys_in_use=keys
    )


def request_for_condition(idle: IdleCondition) -> ApprovalRequest:
    return ApprovalRequest(subject=idle.condition, sources=[idle.holder, CLUSTER], prefers_cluster=True)


def requests_for_stranding(stranding: Stranding) -> list[ApprovalRequest]:
    if stranding.approver is None:
        return []
    sources = [stranding.approver, CLUSTER]
    return [
        ApprovalRequest(
            subject=entry, sources=sources, prefers_cluster=False, keys_in_use=stranding.taken_keys
        )
        for entry in stranding.keys
    ]


def approvals_for(
    requests: Sequence[ApprovalRequest], edited: Collection[Holder], snapshot: Snapshot, reading: Reading
) -> list[Approval]:
    """Offer tags under keys that are not in use, so that each adds to the approvals that a Node has.

    A tag with the key of another would replace it, hide it, or be hidden by it.
    """
    by_source: dict[Holder, list[ApprovalRequest]] = defaultdict(list)
    for request in requests:
        if source := _place(request, edited, snapshot):
            by_source[source].append(request)

    today = reading.now.date()
    approvals: list[Approval] = []
    offered: dict[Holder, list[str]] = defaultdict(list)
    for source, its_requests in sorted(by_source.items()):
        neighbours: set[Holder] = set()
        taken: set[str] = set()
        for request in its_requests:
            neighbours.update(_sources_that_approve(request, snapshot))
            taken.update(request.keys_in_use)
        for neighbour in neighbours:
            taken.update(offered[neighbour])
            taken.update(_keys_in_use(neighbour.tags(snapshot) or {}, today))

        holder = source.named(snapshot, reading.settings.cluster_name)
        subjects = {request.subject for request in its_requests}
        values = _values({each for each in subjects if isinstance(each, Entry)}, today)
        for condition in sorted(each for each in subjects if isinstance(each, Condition)):
            values.append(f"until:{today + OFFERED_FOR} if:{condition.fact}={condition.value}")
        for key, value in zip(free_approve_keys(taken), values, strict=False):
            approvals.append(Approval(holder, key, value))
            offered[source].append(key)
    return approvals


def _sources_that_approve(request: ApprovalRequest, snapshot: Snapshot) -> list[Holder]:
    """List them, strongest first. An instance cannot approve its own loss."""
    sources = [source for source in request.sources if source.owner is not Owner.INSTANCE]
    return [source for source in sources if source.tags(snapshot) is not None]


def _place(request: ApprovalRequest, edited: Collection[Holder], snapshot: Snapshot) -> Holder | None:
    """Prefer the source that is being edited. None means that no tag can approve it."""
    sources = _sources_that_approve(request, snapshot)
    for source in sources:
        if source in edited:
            return source
    if request.prefers_cluster and CLUSTER in sources:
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
