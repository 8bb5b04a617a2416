"""Count and show what serving Nodes would lose."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from rich.console import Console

from node_labeler.kube.api import Api
from node_labeler.own_keys import is_gated
from node_labeler.reasons import Failure, Reason
from node_labeler_cli.plan.daemon_sets import deselected
from node_labeler_cli.shared.errors import for_operator
from node_labeler_cli.shared.inventory import Row
from node_labeler_cli.shared.output import count, line, prose


@dataclass(frozen=True)
class LostKey:
    kind: str
    key: str
    nodes: int
    waiting: int
    """How many of those Nodes keep it until the edit is approved."""


@dataclass(frozen=True)
class Losses:
    keys: Sequence[LostKey] = ()
    daemon_sets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each DaemonSet that would lose pods, the Nodes that it would no longer select."""
    daemon_sets_unread: str | None = None
    """Why the DaemonSets could not be listed, if that is so."""

    def __bool__(self) -> bool:
        return bool(self.keys or self.daemon_sets)


def find_losses(api: Api, rows: Sequence[Row]) -> Losses:
    """Count the losses of these rows, including those that wait for approval."""
    nodes: dict[tuple[str, str], set[str]] = defaultdict(set)
    waiting: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row in rows:
        for loss in row.losses:
            nodes[loss.entry.kind, loss.entry.key].add(loss.node.name)
            if loss.change in row.waiting:
                waiting[loss.entry.kind, loss.entry.key].add(loss.node.name)
    keys = [LostKey(*key, len(nodes[key]), len(waiting[key])) for key in sorted(nodes)]

    # A new label can cost pods too, where an affinity says NotIn or DoesNotExist.
    serving = [plan for row in rows if not row.action for plan in row.approved_plans]
    plans = [plan for plan in serving if plan.labels and not is_gated(plan.node)]
    try:
        return Losses(keys, deselected(api, plans) if plans else {})
    except Failure as failure:
        denied = "You may not list daemonsets in all namespaces."
        why = denied if failure.reason is Reason.FORBIDDEN else for_operator(failure)
        return Losses(keys, daemon_sets_unread=why)


def show_losses(out: Console, losses: Losses) -> None:
    if not losses:
        return
    out.print()
    out.print(line(("Losses on serving Nodes", "bold red")))
    for each in losses.keys:
        waits = f" (waiting for approval on {each.waiting:,})" if each.waiting else ""
        prose(out, f"{count(each.nodes, 'Node')} would lose the {each.kind} {each.key}{waits}.", indent=2)
    for name, nodes in losses.daemon_sets.items():
        prose(out, f"DaemonSet {name} would lose its pods on {count(len(nodes), 'Node')}.", "red", indent=2)
    if losses.daemon_sets_unread:
        prose(out, f"DaemonSets were not checked. {losses.daemon_sets_unread}", "yellow", indent=2)
    elif not losses.daemon_sets and any(each.kind == "label" for each in losses.keys):
        prose(out, "No DaemonSet would lose pods.", indent=2)


def losses_json(losses: Losses) -> dict[str, object]:
    daemon_sets = [{"name": name, "nodes": list(nodes)} for name, nodes in losses.daemon_sets.items()]
    return {
        "losses": [asdict(each) for each in losses.keys],
        "daemon_sets": None if losses.daemon_sets_unread else daemon_sets,
    }
