"""Which DaemonSets would lose pods, by a Node's new labels or by a NoExecute taint."""

from collections.abc import Sequence
from dataclasses import replace

from node_labeler.decide.plan import Plan
from node_labeler.model import Node
from node_labeler.own_keys import GATE
from node_labeler_cli.preview.reading import DetailReader
from node_labeler_cli.preview.workloads.find import Workload
from node_labeler_cli.preview.workloads.fit import ends_daemon
from node_labeler_cli.preview.workloads.owners import Name
from node_labeler_cli.preview.workloads.planned import after, may_unsettle


def deselected(
    details: DetailReader, plans: Sequence[Plan], workloads: Sequence[Workload]
) -> dict[str, list[str]]:
    """For each such DaemonSet, name the Nodes that it runs on now and would leave.

    It is taken to run where it fits. `workloads` adds the pods that were there before a NoSchedule taint.
    """
    changed = [(_ungated(plan.node), after(plan)) for plan in plans if may_unsettle(plan)]
    if not changed:
        return {}
    pods_seen = {Name(each.kind, each.namespace, each.name): each.nodes for each in workloads}
    found: dict[str, list[str]] = {}
    for name, needs in details.daemon_sets().items():
        goes_at_once = pods_seen.get(name, {})
        for node, then in changed:
            if goes_at_once.get(node.name) or (needs.fits(node) and ends_daemon(needs.broken_by(node, then))):
                found.setdefault(f"{name.namespace}/{name.name}", []).append(node.name)
    return found


def _ungated(node: Node) -> Node:
    """A serving Node got its pods before the gate was put back."""
    return replace(node, taints=tuple(taint for taint in node.taints if taint.key != GATE))
