"""What a plan would take from a Node, and how to leave that out of it.

A loss is the removal of a label or taint, or a change of its value. Losing a label deletes DaemonSet pods at
once, and losing a taint opens the Node to every pod.
"""

from collections.abc import Collection
from dataclasses import dataclass

from node_labeler.decide.ledger import belongs_in_ledger
from node_labeler.decide.plan import Change, Plan
from node_labeler.model import Entry, Node, Owner
from node_labeler.records import is_recorded, owner_of
from node_labeler.settings import Settings
from node_labeler.syntax import ROLE_PREFIX
from node_labeler.tags.policy import Policy
from node_labeler.tags.protection import role_of


@dataclass(frozen=True, slots=True)
class Loss:
    node: Node
    change: Change
    forgeable: bool
    """Whether a node could have caused this loss by itself. Such a loss must not delay any other change."""

    @property
    def entry(self) -> Entry:
        assert self.change.before is not None
        return self.change.before

    @property
    def name(self) -> str:
        """Return the kind and the key, by which losses are counted."""
        return f"{self.entry.kind} {self.entry.key}"

    @property
    def approval(self) -> str:
        """Return the item of the approve tag that allows it."""
        return self.entry.key.removeprefix(ROLE_PREFIX)

    def is_approved_by(self, desired: Policy) -> bool:
        return not desired.approved.isdisjoint({self.entry.key, self.approval, role_of(self.entry)})


def losses_in(plan: Plan, desired: Policy, settings: Settings, *, annotations: bool = False) -> list[Loss]:
    """List the plan's losses. No pod depends on an annotation, so those count only if asked for."""

    def is_forgeable(entry: Entry) -> bool:
        owner, wish = owner_of(plan.node, entry.slot), desired.wishes.get(entry.slot)
        if not settings.trust_instance_tags and Owner.INSTANCE in {owner, wish and wish.owner}:
            return True
        # A kubelet can register with any taint, but cannot touch one afterwards.
        return owner is None if entry.kind == "taint" else belongs_in_ledger(entry.slot)

    return [
        Loss(plan.node, each, is_forgeable(each.before))
        for each in plan.changes
        if each.before and (each.takes_away if annotations else each.is_loss)
    ]


def hold_back(plan: Plan, held: Collection[Loss]) -> Plan:
    """Leave these losses out of the plan, and the rest of the edit with them where that is safe."""
    slots = {loss.entry.slot for loss in held}
    if plan.first_labelling or all(loss.forgeable for loss in held):
        return plan.only(lambda slot: slot not in slots)
    # Half an edit could open a dedicated Node to the wrong pods, so the whole edit waits. Keys of ours that
    # someone erased are still put back, since they are not part of the edit.
    erased = {c.entry.slot for c in plan.changes if c.before is None and is_recorded(plan.node, c.entry.slot)}
    return plan.only(erased.__contains__)
