"""Every rule about losses: what is one, which may be written, and what waits with those that may not.

A loss is the removal of a serving Node's label or taint, or a change of its value. Losing a label deletes
DaemonSet pods at once, and losing a taint opens the Node to every pod. A new taint for every Node counts as a
loss too, since it would stop the whole cluster from scheduling.

While a loss waits, the Node gains nothing, since half an edit could leave it fit for the wrong pods or for
none. It still loses the labels that are approved. A node can always cause a loss that waits, by changing one
of its own labels, and must not keep a role by doing so.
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
    """Whether the cluster's tags gave the key that is lost."""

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
    """The waiting losses, and the annotations that stay, whose tag seems to have been renamed by mistake."""


def apply_brake(plan: Plan, policy: Policy, consent: Consent, settings: Settings) -> Braked:
    """Take out of a serving Node's plan all that must wait."""
    losses = _losses_in(plan, policy, settings)
    labels_to_lose = []
    waiting = []
    for loss in losses:
        is_allowed = loss.approved or loss.entry in consent.losses
        if is_allowed and loss.entry.kind is Kind.LABEL:
            labels_to_lose.append(loss.entry.slot)
        elif not is_allowed or _may_be_misspelled(loss, policy):
            waiting.append(loss)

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
    """Say whether the key's source no longer asks for it, while some tag's key is nearly one of ours."""
    owner = Ownership(loss.node).owner(loss.entry.slot)
    if not policy.typos or owner is None:
        return False
    wish = policy.wishes.get(loss.entry.slot)
    return wish is None or wish.owner != owner
