"""Every rule about losses: what is one, which may be written, and what waits with those that may not.

A loss is the removal of a serving Node's label or taint, or a change of its value. Losing a label deletes
DaemonSet pods at once, and losing a taint opens the Node to every pod. A new taint for every Node counts as a
loss too, since it would stop the whole cluster from scheduling.

A loss waits until an approve tag names it, or an operator consents to it by running `node-labeler apply`.

While any loss waits, the Node gains nothing and keeps its taints, since half an edit could leave it fit for
the wrong pods or for none. The one exception is an approved label. Its old value is removed at once, and its
new value, if it has one, waits with the rest. Without that exception, a compromised kubelet could keep a
revoked role for ever, just by changing one of its own labels, since putting that back is a loss too.
"""

from dataclasses import dataclass

from node_labeler.decide.consent import Consent
from node_labeler.decide.ownership import Ownership
from node_labeler.decide.plan import Change, Plan
from node_labeler.model import Effect, Entry, Kind, Node, Owner, Slot
from node_labeler.settings import Settings
from node_labeler.tags.approvals import approves
from node_labeler.tags.policy import Policy, Wish


@dataclass(frozen=True, slots=True)
class Loss:
    """A change that could harm a serving Node's pods."""

    node: Node
    change: Change
    approved: bool
    """Whether an approve tag or the stack's settings allow it."""
    from_cluster: bool
    """Whether the cluster's tags gave the key, to an instance or a host. `plan` offers its approval there."""

    @property
    def entry(self) -> Entry:
        """Return what an approval must name: the old value, or the taint for every Node."""
        return self.change.before or self.change.entry

    @property
    def name(self) -> str:
        return f"{self.entry.kind} {self.entry.key}"


@dataclass(frozen=True, slots=True)
class Braked:
    """One Node's plan, after the brake."""

    allowed: Plan
    """The part that may be written now."""
    whole: Plan
    losses: tuple[Loss, ...] = ()
    """The losses in the whole plan."""
    waiting: tuple[Loss, ...] = ()
    """The losses that hold the rest up."""
    misspelled: tuple[Loss, ...] = ()
    """The waiting losses, and the annotations that stay, that a near miss may explain."""


def apply_brake(plan: Plan, policy: Policy, consent: Consent, settings: Settings) -> Braked:
    """Take out of a serving Node's plan all that must wait."""
    losses = _losses_in(plan, policy, settings)
    labels_to_lose = []
    waiting = []
    for loss in losses:
        if not (loss.approved or loss.entry in consent.losses):
            waiting.append(loss)
        elif loss.entry.kind is Kind.LABEL:
            # Not even a near miss holds this up, since a node may be able to put one on its instance.
            labels_to_lose.append(loss.entry.slot)
        elif _may_be_misspelled(loss, policy):
            waiting.append(loss)
        # Any other loss is an approved taint. It is written unless something waits.

    annotations = _misspelled_annotations(plan, policy)
    if waiting:
        allowed = plan.losing_only(labels_to_lose)
    elif annotations:
        allowed = plan.without({loss.entry.slot for loss in annotations})
    else:
        allowed = plan
    misspelled = [loss for loss in waiting if _may_be_misspelled(loss, policy)]
    return Braked(allowed, plan, losses, tuple(waiting), (*misspelled, *annotations))


def _misspelled_annotations(plan: Plan, policy: Policy) -> list[Loss]:
    """List the annotations that a near miss would take. They need no approval, but a typo takes nothing."""
    annotations = []
    for change in plan.changes:
        if change.entry.annotation and change.takes_away:
            loss = Loss(plan.node, change, approved=False, from_cluster=False)
            if _may_be_misspelled(loss, policy):
                annotations.append(loss)
    return annotations


def _losses_in(plan: Plan, policy: Policy, settings: Settings) -> tuple[Loss, ...]:
    ownership = Ownership(plan.node)
    losses = []
    for change in plan.changes:
        if change.entry.annotation:
            continue  # No pod depends on an annotation.
        if change.before and change.takes_away:
            is_named = approves(policy.approved, change.before)
        elif (wish := _wish_for_every_node(change, policy)) and not plan.restores(change):
            is_named = approves(policy.approved, change.entry) or approves(policy.approved, wish.entry)
        else:
            continue
        from_cluster = ownership.record(change.entry.slot) in {Owner.CLUSTER, Owner.HOST}
        losses.append(Loss(plan.node, change, is_named or settings.approves_every_loss, from_cluster))
    return tuple(losses)


def _wish_for_every_node(change: Change, policy: Policy) -> Wish | None:
    """Return the wish behind a new taint, if it is a cluster tag whose condition was probably forgotten."""
    entry = change.entry
    if change.before or entry.effect not in {Effect.NO_SCHEDULE, Effect.NO_EXECUTE}:
        return None
    # A NoSchedule that no tag asks for stands in for a NoExecute.
    wish = policy.wishes.get(entry.slot) or policy.wishes.get(Slot.taint(entry.key, Effect.NO_EXECUTE))
    if wish and wish.owner is Owner.CLUSTER and not wish.conditional:
        return wish
    return None


def _may_be_misspelled(loss: Loss, policy: Policy) -> bool:
    """Say whether the key's source no longer asks for it, while some tag's key is nearly one of ours.

    A tag that is not read could hold anything, so every such key is suspect.
    """
    owner = Ownership(loss.node).owner(loss.entry.slot)
    if not policy.typos or owner is None:
        return False
    wish = policy.wishes.get(loss.entry.slot)
    return wish is None or wish.owner != owner
