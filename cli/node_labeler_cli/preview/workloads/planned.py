"""The Nodes as they would be once some plans are written."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from node_labeler.decide.plan import Plan
from node_labeler.model import Node
from node_labeler_cli.preview.workloads.fit import Needs, repels


def after(plan: Plan) -> Node:
    labels = {key: value for key, value in {**plan.node.labels, **plan.labels}.items() if value is not None}
    taints = plan.taints
    return replace(plan.node, labels=labels, taints=plan.node.taints if taints is None else taints)


def as_planned(nodes: Iterable[Node], plans: Iterable[Plan]) -> list[Node]:
    changed = {plan.node.name: plan for plan in plans}
    return [after(changed[node.name]) if node.name in changed else node for node in nodes]


def may_unsettle(plan: Plan) -> bool:
    """Say whether some pod could fit the Node less. A new label counts, since an affinity can say NotIn."""
    return any(
        change.entry.kind == "label"
        or (change.entry.kind == "taint" and change.after and repels(change.after))
        for change in plan.changes
        if change.verb != "adopt"
    )


class Room:
    """Counts the Nodes that fit. Most Nodes look alike to a pod, so only one of each kind is tried."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._kinds: dict[tuple[frozenset[str], bool], list[tuple[Node, int]]] = {}

    def __call__(self, needs: Needs) -> int:
        asked = needs.requirements
        view = frozenset(each.key for each in asked), any(each.on_name for each in asked)
        if view not in self._kinds:
            self._kinds[view] = self._sort(*view)
        return sum(number for node, number in self._kinds[view] if needs.fits(node))

    def _sort(self, keys: frozenset[str], by_name: bool) -> list[tuple[Node, int]]:
        looks = [(by_name and node.name, node.taints, *map(node.labels.get, keys)) for node in self._nodes]
        examples = dict(zip(looks, self._nodes, strict=True))
        return [(examples[look], number) for look, number in Counter(looks).items()]
