"""The brake holds back the loss of a key from more than MaxRemovals serving Nodes until it is approved."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from node_labeler.decide.decision import Decision
from node_labeler.decide.losses import Loss, hold_back, losses_in
from node_labeler.decide.subject import Subject
from node_labeler.model import Node, Slot
from node_labeler.reasons import Reason
from node_labeler.records import is_gated, owner_of
from node_labeler.settings import Settings
from node_labeler.tags.resource import APPROVE_TAG

MOST_NAMED = 20


def losses_of(decision: Decision, settings: Settings) -> list[Loss]:
    """List what the decision takes from the instance's ungated Nodes. A Node that lies is not protected."""
    if not decision.desired:
        return []
    plans = [plan for plan in decision.plans if plan.node in decision.nodes and not is_gated(plan.node)]
    on_hook = isinstance(decision.found, Subject) and decision.found.on_hook
    return [
        loss
        for plan in plans
        for loss in losses_in(plan, decision.desired, settings)
        # A first labelling with no hook may change a taint freely. Otherwise a kubelet could keep its own
        # value of the taint, since without a hook the sweep cannot tell that the instance is starting.
        if not (plan.first_labelling and loss.entry.kind == "taint" and not on_hook)
    ]


def unapproved_losses(decision: Decision, settings: Settings) -> list[Loss]:
    desired = decision.desired
    return [loss for loss in losses_of(decision, settings) if desired and not loss.is_approved_by(desired)]


class Brake:
    """Counts the losses of a whole sweep, before anything is written."""

    def __init__(self, serving: Iterable[Decision], unknown: Sequence[Node], settings: Settings) -> None:
        """Count the losses.

        `unknown` lists the Nodes that could not be decided about because a read failed. Any of them may be
        about to lose the same keys.
        """
        self._settings = settings
        losses = [loss for decision in serving for loss in unapproved_losses(decision, settings)]
        self.counts = _count_nodes(losses)
        self._unforgeable = _count_nodes(loss for loss in losses if not loss.forgeable)
        # These Nodes count too. Otherwise a loss on many Nodes could get past the brake a few Nodes at a
        # time, while some EC2 calls fail.
        self._hidden = Counter(slot for node in unknown for slot in node.entries if owner_of(node, slot))

    def may_lose(self, decision: Decision) -> frozenset[Slot]:
        losses = unapproved_losses(decision, self._settings)
        return frozenset(loss.entry.slot for loss in losses if not self._is_wide(loss))

    def _is_wide(self, loss: Loss) -> bool:
        # Losses that a node could cause by itself never count against a loss that it could not cause.
        seen = (self.counts if loss.forgeable else self._unforgeable)[loss.name]
        limit = self._settings.max_removals
        return limit is not None and seen + self._hidden[loss.entry.slot] > limit


def limit_losses(
    decision: Decision,
    may_lose: Collection[Slot],
    settings: Settings,
    counts: Mapping[str, int] | None = None,
) -> Decision:
    """Hold back every loss that is neither approved nor in `may_lose`. Only a sweep has `counts`."""
    if settings.max_removals is None:
        return decision
    held = [loss for loss in unapproved_losses(decision, settings) if loss.entry.slot not in may_lose]
    if not held:
        return decision
    plans = [
        hold_back(plan, own) if (own := [loss for loss in held if loss.node is plan.node]) else plan
        for plan in decision.plans
    ]
    decision = replace(decision, plans=tuple(plan for plan in plans if plan.writes), held=tuple(held))
    if decision.reason is Reason.INVALID_TAGS:
        return decision
    return replace(decision, reason=Reason.NEEDS_APPROVAL, why=_explain(decision, settings, counts))


def _explain(decision: Decision, settings: Settings, counts: Mapping[str, int] | None) -> str:
    # Forged losses come last, since there can be thousands of them.
    shown = sorted(decision.held, key=lambda loss: (loss.forgeable, loss.name))[:MOST_NAMED]
    names = list(dict.fromkeys(loss.name for loss in shown))
    if counts is None:
        return (
            f"The Node would lose the {', '.join(names)}. MaxRemovals is set, so that is left to the next "
            "sweep."
        )
    by_count = {
        count: [name for name in names if counts[name] == count] for count in map(counts.__getitem__, names)
    }
    lost = ". ".join(
        f"{count:,} Node{'s' * (count != 1)} would lose the {' and the '.join(same)}"
        for count, same in by_count.items()
    )
    unsure = min(counts[name] for name in names) <= (settings.max_removals or 0)
    more = " More Nodes may be affected, because some instances could not be read." if unsure else ""
    group = f" --group={shlex.quote(decision.group)}" if decision.group else ""
    keys = {loss.approval for loss in shown} | (decision.desired.approved if decision.desired else set())
    return (
        f"{lost}.{more} MaxRemovals is {settings.max_removals}, so this waits for approval. "
        "If it is a mistake, restore the tags. "
        f"To approve it, run `node-labeler apply --cluster {settings.cluster_name}{group}`, "
        f"or add the tag `{APPROVE_TAG}={' '.join(sorted(keys))}`."
    )


def _count_nodes(losses: Iterable[Loss]) -> Counter[str]:
    return Counter(name for name, _ in {(loss.name, loss.node.name) for loss in losses})
