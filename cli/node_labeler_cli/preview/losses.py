"""Count and show what serving Nodes would lose, and the taints that all of them would get."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

from rich.console import Console

from node_labeler.decide.snapshot import Snapshot
from node_labeler.kube.api import Api
from node_labeler.model import Node
from node_labeler.own_keys import belongs_in_ledger
from node_labeler.reasons import Failure, Reason
from node_labeler_cli.errors import for_operator
from node_labeler_cli.preview.daemon_sets import deselected
from node_labeler_cli.preview.workloads import Workload, as_planned, find_workloads
from node_labeler_cli.render.output import count, line, prose
from node_labeler_cli.session.inventory import Row

MOST_ORDINARY = 50
"""A kubelet can claim thousands of ordinary keys for us, so a list shows no more of those than this."""
MOST_WORKLOADS = 20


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

    def __bool__(self) -> bool:
        return bool(self.keys or self.daemon_sets or self.workloads)


def find_losses(api: Api, rows: Sequence[Row], nodes: Sequence[Node], gone: Collection[str] = ()) -> Losses:
    """Count the losses of these rows, including those that wait for approval.

    `nodes` is the whole cluster, and `gone` names the Nodes that will disappear.
    """
    losses = Losses(_count(rows, lost=True), blanket_taints=_count(rows, lost=False))
    plans = [plan for row in rows for plan in row.approved_plans]
    try:
        losses = replace(losses, workloads=find_workloads(api, nodes, plans, gone))
    except Failure as failure:
        losses = replace(losses, workloads=None, workloads_unread=_why_unread("pods", failure))
    serving = [plan for plan in plans if not plan.first_labelling]
    try:
        return replace(losses, daemon_sets=deselected(api, serving, losses.workloads or ()))
    except Failure as failure:
        return replace(losses, daemon_sets_unread=_why_unread("daemonsets", failure))


def nodes_once_swept(snapshot: Snapshot, everything: Sequence[Row]) -> list[Node]:
    """Return the Nodes with every row's changes. A Node that a plan does not show may be changing too."""
    return as_planned(snapshot.nodes, (plan for row in everything for plan in row.approved_plans))


def _why_unread(resource: str, failure: Failure) -> str:
    denied = f"You may not list {resource} in all namespaces."
    return denied if failure.reason is Reason.FORBIDDEN else for_operator(failure)


def _count(rows: Sequence[Row], *, lost: bool) -> list[LostKey]:
    nodes: dict[tuple[str, str], set[str]] = defaultdict(set)
    waiting: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row in rows:
        unmade = set(row.waiting)
        for loss in (each for each in row.losses if bool(each.change.before) is lost):
            nodes[loss.entry.kind, loss.entry.key].add(loss.node.name)
            if loss.change in unmade:
                waiting[loss.entry.kind, loss.entry.key].add(loss.node.name)
    return [LostKey(*key, len(nodes[key]), len(waiting[key])) for key in sorted(nodes)]


def show_losses(out: Console, losses: Losses, *, unfold: bool = False) -> None:
    if losses.blanket_taints:
        out.print()
        out.print(line(("Taints for every Node", "bold red")))
        for each in losses.blanket_taints:
            prose(out, _sentence("get", each), indent=2)
        advice = (
            "The cluster's tag has no if: or unless:. If it is meant for one pool, add if:pool=NAME to it."
        )
        prose(out, advice, indent=2)
    if losses.keys or losses.daemon_sets:
        _show_lost(out, losses, unfold)
    if losses.workloads:
        _show_workloads(out, losses.workloads, unfold)
    unread = {"DaemonSets": losses.daemon_sets_unread, "Workloads": losses.workloads_unread}
    for what, why in unread.items():
        if why:
            out.print()
            prose(out, f"{what} were not checked. {why}", "yellow")


def _show_lost(out: Console, losses: Losses, unfold: bool) -> None:
    out.print()
    out.print(line(("Losses on serving Nodes", "bold red")))
    ordinary = [each for each in losses.keys if each.kind == "label" and belongs_in_ledger((each.key, ""))]
    folded = set() if unfold else set(sorted(ordinary, key=lambda each: -each.nodes)[MOST_ORDINARY:])
    for each in losses.keys:
        if each not in folded:
            prose(out, _sentence("lose", each), indent=2)
    if folded:
        prose(out, f"... and {count(len(folded), 'more ordinary label')} (plan --all lists them)", "dim", 2)
    for name, nodes in losses.daemon_sets.items():
        prose(out, f"DaemonSet {name} would lose its pods on {count(len(nodes), 'Node')}.", "red", indent=2)
    spared = not losses.daemon_sets and not losses.daemon_sets_unread
    if spared and any(each.kind == "label" for each in losses.keys):
        prose(out, "No DaemonSet would lose pods.", indent=2)
    if spared and losses.workloads is not None and not losses.workloads:
        prose(out, "No other workload would stop fitting its Nodes.", indent=2)


def _show_workloads(out: Console, workloads: Sequence[Workload], unfold: bool) -> None:
    out.print()
    out.print(line(("Workloads that would no longer fit their Nodes", "bold red")))
    shown = workloads if unfold else workloads[:MOST_WORKLOADS]
    for each in shown:
        prose(out, describe(each), "red" if each.at_once or not each.nodes_left else "", indent=2)
    if folded := len(workloads) - len(shown):
        prose(out, f"... and {count(folded, 'more workload')} (plan --all lists them)", "dim", 2)


def describe(workload: Workload) -> str:
    ended = "deleted" if workload.kind == "DaemonSet" or not workload.causes else "evicted"
    fates = {
        f"would be {ended} at once": workload.at_once,
        "would keep running, but could not come back": workload.pods - workload.at_once,
    }
    pods = "; ".join(f"{count(number, 'pod')} {fate}" for fate, number in fates.items() if number)
    left = count(workload.nodes_left, "Node") if workload.nodes_left else "No Node"
    return f"{workload.kind} {workload.namespace}/{workload.name}: {pods}. {left} would still fit it."


def _sentence(verb: str, key: LostKey) -> str:
    waits = f" (waiting for approval on {key.waiting:,})" if key.waiting else ""
    return f"{count(key.nodes, 'Node')} would {verb} the {key.kind} {key.key}{waits}."


def losses_json(losses: Losses) -> dict[str, object]:
    daemon_sets = [{"name": name, "nodes": list(nodes)} for name, nodes in losses.daemon_sets.items()]
    fields = ("kind", "namespace", "name", "pods", "nodes_left")
    workloads = [{name: getattr(each, name) for name in fields} for each in losses.workloads or ()]
    return {
        "losses": [asdict(each) for each in losses.keys],
        "blanket_taints": [asdict(each) for each in losses.blanket_taints],
        "daemon_sets": None if losses.daemon_sets_unread else daemon_sets,
        "workloads": None if losses.workloads is None else workloads,
    }
