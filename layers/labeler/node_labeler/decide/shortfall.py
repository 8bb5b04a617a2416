"""Compare a patched Node with its plan, since admission can drop part of a patch and still accept it."""

from node_labeler.decide.plan import Plan
from node_labeler.model import Node
from node_labeler.own_keys import marker


def shortfall(plan: Plan, result: Node) -> list[str]:
    """Name each part of the plan that the patched Node lacks. Admission may drop or change any of it.

    The ledger is not checked, since a Node works without it.
    """
    missing = []
    for change in plan.changes:
        if result.entry(change.entry.slot) != change.after:
            what = f"{change.entry.kind} {change.entry}"
            missing.append(what if change.after else f"the removal of {what}")

    # The whole taint list is written, so a taint of ours that was already there can be dropped too.
    changed = {change.entry.slot for change in plan.changes}
    for taint in plan.node.taints:
        is_ours = marker(taint.slot) in plan.node.labels
        if is_ours and taint.slot not in changed and taint not in result.taints:
            missing.append(f"taint {taint}")

    for key, owner in plan.markers.items():
        if result.labels.get(key) != owner:
            missing.append(f"marker {key}")
    return missing
