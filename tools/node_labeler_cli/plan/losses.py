"""Count and show what serving Nodes would lose, and the taints that all of them would get."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from rich.console import Console

from node_labeler.kube.api import Api
from node_labeler.own_keys import belongs_in_ledger
from node_labeler.reasons import Failure, Reason
from node_labeler_cli.plan.daemon_sets import deselected
from node_labeler_cli.shared.errors import for_operator
from node_labeler_cli.shared.inventory import Row
from node_labeler_cli.shared.output import count, line, prose

MOST_FORGEABLE = 50
"""A kubelet can claim thousands of ordinary keys for us, so a list shows no more of those than this."""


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

    def __bool__(self) -> bool:
        return bool(self.keys or self.daemon_sets)


def find_losses(api: Api, rows: Sequence[Row]) -> Losses:
    """Count the losses of these rows, including those that wait for approval."""
    keys, blanket = _count(rows, lost=True), _count(rows, lost=False)
    # A new label can cost pods too, where an affinity says NotIn or DoesNotExist.
    plans = [plan for row in rows for plan in row.approved_plans if not plan.first_labelling and plan.labels]
    try:
        return Losses(keys, deselected(api, plans) if plans else {}, blanket_taints=blanket)
    except Failure as failure:
        denied = "You may not list daemonsets in all namespaces."
        why = denied if failure.reason is Reason.FORBIDDEN else for_operator(failure)
        return Losses(keys, daemon_sets_unread=why, blanket_taints=blanket)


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
    if not losses:
        return
    out.print()
    out.print(line(("Losses on serving Nodes", "bold red")))
    forgeable = [each for each in losses.keys if each.kind == "label" and belongs_in_ledger((each.key, ""))]
    folded = set() if unfold else set(sorted(forgeable, key=lambda each: -each.nodes)[MOST_FORGEABLE:])
    for each in losses.keys:
        if each not in folded:
            prose(out, _sentence("lose", each), indent=2)
    if folded:
        prose(out, f"... and {count(len(folded), 'more ordinary label')} (plan --all lists them)", "dim", 2)
    for name, nodes in losses.daemon_sets.items():
        prose(out, f"DaemonSet {name} would lose its pods on {count(len(nodes), 'Node')}.", "red", indent=2)
    if losses.daemon_sets_unread:
        prose(out, f"DaemonSets were not checked. {losses.daemon_sets_unread}", "yellow", indent=2)
    elif not losses.daemon_sets and any(each.kind == "label" for each in losses.keys):
        prose(out, "No DaemonSet would lose pods.", indent=2)


def _sentence(verb: str, key: LostKey) -> str:
    waits = f" (waiting for approval on {key.waiting:,})" if key.waiting else ""
    return f"{count(key.nodes, 'Node')} would {verb} the {key.kind} {key.key}{waits}."


def losses_json(losses: Losses) -> dict[str, object]:
    daemon_sets = [{"name": name, "nodes": list(nodes)} for name, nodes in losses.daemon_sets.items()]
    return {
        "losses": [asdict(each) for each in losses.keys],
        "blanket_taints": [asdict(each) for each in losses.blanket_taints],
        "daemon_sets": None if losses.daemon_sets_unread else daemon_sets,
    }
