"""Count what serving Nodes would lose, and the taints that all of them would get."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from node_labeler.decide.plan import Plan
from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import Node
from node_labeler.reasons import Failure
from node_labeler_cli.errors import why_unlisted
from node_labeler_cli.preview.new_nodes import NextLoss
from node_labeler_cli.preview.reading import DetailReader
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.workloads.daemon_sets import deselected
from node_labeler_cli.preview.workloads.find import Workload, find_workloads
from node_labeler_cli.preview.workloads.places import Places
from node_labeler_cli.preview.workloads.planned import as_planned
from node_labeler_cli.preview.workloads.stranding import with_strandings


@dataclass(frozen=True)
class LostKey:
    kind: str
    key: str
    nodes: int
    waiting: int
    """How many of those Nodes stay as they are until the edit is approved."""


@dataclass(frozen=True)
class Losses:
    keys: Sequence[LostKey] = ()
    daemon_sets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each DaemonSet that would lose pods, the Nodes that it would no longer select."""
    daemon_sets_unread: str | None = None
    """Why the DaemonSets could not be listed, if that is so."""
    blanket_taints: Sequence[LostKey] = ()
    """The new taints from a cluster tag with no condition. They need approval, though nothing is lost."""
    workloads: Sequence[Workload] | None = ()
    """The workloads that would no longer fit their Nodes, or None if the pods could not be listed."""
    workloads_unread: str | None = None
    """Why the pods could not be listed, if that is so."""
    forbidden_kinds: Sequence[str] = ()
    """The kinds of workload that may not be listed, so that only their pods were checked."""
    of_next_nodes: Sequence[NextLoss] = ()
    """What next Nodes would lose, apart from what their pools' running Nodes show."""

    def __bool__(self) -> bool:
        return bool(self.of_next_nodes or self.keys or self.daemon_sets or self.workloads)


def find_losses(
    details: DetailReader, rows: Sequence[Row], nodes: Sequence[Node], gone: Collection[str]
) -> Losses:
    """Count the losses of these rows, including those that wait for approval.

    `nodes` is the whole cluster, and `gone` names the Nodes that will disappear.
    """
    plans = _approved_plans(rows)
    workloads, workloads_unread = None, None
    try:
        workloads = find_workloads(details, nodes, plans, gone)
    except Failure as failure:
        workloads_unread = _why_unread("pods", failure)

    serving = [plan for plan in plans if not plan.first_labelling]
    daemon_sets, daemon_sets_unread = {}, None
    try:
        daemon_sets = deselected(details, serving, workloads or ())
    except Failure as failure:
        daemon_sets_unread = _why_unread("daemonsets", failure)

    return Losses(
        keys=_count(rows, lost=True),
        blanket_taints=_count(rows, lost=False),
        workloads=workloads,
        workloads_unread=workloads_unread,
        daemon_sets=daemon_sets,
        daemon_sets_unread=daemon_sets_unread,
    )


def with_stranded_workloads(losses: Losses, details: DetailReader, places: Places) -> Losses:
    """Judge the workloads by the next Nodes too, and add those that have no pod to show them."""
    if losses.workloads is None:
        return losses
    try:
        workloads, forbidden_kinds = with_strandings(details, places, losses.workloads)
    except Failure as failure:
        return replace(losses, workloads=None, workloads_unread=_why_unread("workloads", failure))
    return replace(losses, workloads=workloads, forbidden_kinds=forbidden_kinds)


def unread_warnings(losses: Losses, node_pools_unread: str | None) -> list[str]:
    """Say what the preview had to do without."""
    grant = "For the rights that a review needs, run node-labeler manifests --reader."
    warnings = []
    if losses.forbidden_kinds:
        resources = ", ".join(f"{kind.lower()}s" for kind in losses.forbidden_kinds)
        warnings.append(
            f"Workloads that have no pod were not all checked. You may not list {resources} in all "
            f"namespaces. {grant}"
        )
    if node_pools_unread:
        warnings.append(f"NodePools that have no Node were not checked. {node_pools_unread} {grant}")
    return warnings


def nodes_once_swept(snapshot: Snapshot, everything: Sequence[Row]) -> list[Node]:
    """Return the Nodes with every row's changes. A Node that a plan does not show may be changing too."""
    return as_planned(snapshot.nodes, _approved_plans(everything))


def _approved_plans(rows: Sequence[Row]) -> list[Plan]:
    plans: list[Plan] = []
    for row in rows:
        plans += row.approved_plans
    return plans


def _why_unread(resource: str, failure: Failure) -> str:
    return why_unlisted(f"{resource} in all namespaces", failure)


def _count(rows: Sequence[Row], *, lost: bool) -> list[LostKey]:
    """Count the keys that are lost, or else the new taints for every Node."""
    nodes: dict[tuple[str, str], set[str]] = defaultdict(set)
    waiting: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row in rows:
        unmade = set(row.waiting)
        for loss in row.losses:
            takes_away = loss.change.before is not None
            if takes_away != lost:
                continue
            nodes[loss.entry.kind, loss.entry.key].add(loss.node.name)
            if loss.change in unmade:
                waiting[loss.entry.kind, loss.entry.key].add(loss.node.name)
    return [LostKey(*key, len(nodes[key]), len(waiting[key])) for key in sorted(nodes)]
