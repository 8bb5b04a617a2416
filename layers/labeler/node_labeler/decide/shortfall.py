"""Compare a patched Node with its plan, since admission can drop part of a patch and still accept it."""

from node_labeler.decide.plan import Change, Plan
from node_labeler.model import Node
from node_labeler.own_keys import marker


def shortfall(plan: Plan, result: Node) -> list[str]:
    """Name each part of the plan that the patched Node lacks. Admission may drop or change any of it.

    The ledger is not checked, since a Node works without it.
    """
    changes = [change for change in plan.changes if result.entry(change.entry.slot) != change.after]
    # The whole taint list is written, so a taint that was already there can be dropped too.
    changed = {change.entry.slot for change in plan.changes}
    changes += [
        Change(None, taint, "")
        for taint in plan.node.taints
        if marker(taint.slot) in plan.node.labels and taint.slot not in changed and taint not in result.taints
    ]
    markers = [key for key, owner in plan.markers.items() if result.labels.get(key) != owner]
    return [
        *(f"{'the removal of ' * (c.after is None)}{c.entry.kind} {c.entry}" for c in changes),
        *(f"marker {key}" for key in markers),
    ]
