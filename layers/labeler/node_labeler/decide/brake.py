"""Every rule about losses: what is one, which may be written, and what waits with those that may not.

A loss is the removal of a label or taint, or a change of its value. Losing a label deletes DaemonSet pods at
once, and losing a taint opens the Node to every pod. Under a limit of 0, a taint for every Node is one too.
"""

import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import datetime

from node_labeler.decide.decision import Decision, Loss
from node_labeler.decide.ownership import Ownership
from node_labeler.decide.plan import Change, Plan
from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import ROLE_PREFIX, Effect, Entry, Node, Owner, Slot
from node_labeler.own_keys import GATE, belongs_in_ledger, is_paused
from node_labeler.reasons import Reason
from node_labeler.settings import Settings
from node_labeler.tags.approvals import spell_approval
from node_labeler.tags.policy import Policy
from node_labeler.tags.protection import role_of
from node_labeler.tags.resource import APPROVE_TAG

MOST_NAMED = 20
_CLUSTER_WIDE = "what the cluster's tags gave them"
"""One edit there can take a different key from each pool, so these losses are also counted together."""


@dataclass(frozen=True, slots=True)
class Consent:
    """What a write may do to a serving Node, besides what the Node's tags approve."""

    losses: frozenset[Slot] | None = None
    """The keys that may be lost. None allows any."""
    evict: bool = False
    """Whether a new NoExecute taint may be added."""
    counts: Mapping[str, int] | None = None
    """How many Nodes would lose each key. Only a sweep can count them."""

    @classmethod
    def uncounted(cls, settings: Settings, *, evict: bool = False) -> "Consent":
        """Return the consent of a run that sees one instance, and so cannot tell how wide a loss is."""
        return cls(None if settings.max_removals is None else frozenset(), evict)

    @classmethod
    def given(cls, decision: Decision, *, evict: bool = False) -> "Consent":
        """Return consent to the losses that this decision shows, and to no other."""
        return cls(frozenset(loss.entry.slot for loss in decision.losses), evict)

    def also(self, slots: Iterable[Slot]) -> "Consent":
        return self if self.losses is None else replace(self, losses=self.losses.union(slots))


def weigh(decision: Decision, desired: Policy, settings: Settings) -> Decision:
    """Work out the decision's losses, and keep the keys that a misspelled tag would take."""
    plans, losses, orphans = [], [], []
    for plan in decision.plans:
        # A Node that lies about its instance is not protected.
        taken = list(_taken_by(plan, desired, settings)) if plan.node in decision.nodes else []
        if mistyped := [loss for loss in taken if desired.typos and _lost_its_tag(loss, desired)]:
            orphans += mistyped
            plan = _without(plan, mistyped)
        plans += [plan] if plan.writes else []
        if not plan.first_labelling:
            # No pod depends on an annotation.
            slots = {change.entry.slot for change in plan.changes if not change.entry.annotation}
            losses += [loss for loss in taken if loss.entry.slot in slots]
    decision = replace(decision, plans=tuple(plans), losses=tuple(losses))
    if not orphans:
        return decision
    names = ", ".join(sorted({loss.name for loss in orphans})[:MOST_NAMED])
    why = f"{' '.join(desired.typos)} The Node would lose the {names}, so correct or delete that tag."
    return replace(decision, reason=Reason.INVALID_TAGS, why=why)


def approves(items: Set[str], entry: Entry) -> bool:
    """Say whether these items of an approve tag name the key."""
    return not items.isdisjoint({entry.key, entry.key.removeprefix(ROLE_PREFIX), role_of(entry)})


class Brake:
    """Counts the losses of a whole sweep, before anything is written."""

    def __init__(self, decisions: Sequence[Decision], snapshot: Snapshot, settings: Settings) -> None:
        self._limit = settings.max_removals
        losses = [loss for each in decisions for loss in each.losses if not loss.approved]
        # Any Node that could not be decided about may be about to lose all its keys. Otherwise a loss on many
        # Nodes could get past the brake a few Nodes at a time, while some EC2 calls fail.
        undecided = _undecided_nodes(decisions, snapshot) if losses else []
        possible = [*losses, *(loss for node in undecided for loss in _all_at_stake(node, settings))]
        self._counts = _count_nodes(losses)
        self._possible = _count_nodes(possible)
        self._unforgeable = _count_nodes(loss for loss in possible if not loss.forgeable)

    def consent(self, decision: Decision, *, evict: bool = False) -> Consent:
        if self._limit is None:
            return Consent(evict=evict)
        # An instance that seems to wait on our hook gets its consent from a heartbeat, or from an approval.
        narrow = (
            x for x in decision.losses if not decision.subject.on_hook and self._width(x) <= self._limit
        )
        return Consent(frozenset(loss.entry.slot for loss in narrow), evict, self._counts)

    def _width(self, loss: Loss) -> int:
        # Losses that a node could cause by itself never count against a loss that it could not cause.
        counts = self._possible if loss.forgeable else self._unforgeable
        return max(counts[name] for name in _counted_as(loss))


def limit(decision: Decision, consent: Consent, settings: Settings, now: datetime) -> Decision:
    """Take out of the plans every loss that has neither an approval nor this consent."""
    allowed = consent.losses
    unapproved = (loss for loss in decision.losses if not (loss.approved or is_paused(loss.node)))
    braked = [loss for loss in unapproved if allowed is not None and loss.entry.slot not in allowed]
    if not braked:
        return decision
    plans = (_without(plan, [loss for loss in braked if loss.node is plan.node]) for plan in decision.plans)
    writes = tuple(plan for plan in plans if plan.writes)
    decision = replace(decision, plans=writes, braked=tuple(braked), once_approved=decision.plans)
    if decision.reason is Reason.INVALID_TAGS:
        return decision
    why = _explain(decision, settings, consent.counts, now)
    return replace(decision, reason=Reason.NEEDS_APPROVAL, why=why)


def _taken_by(plan: Plan, desired: Policy, settings: Settings) -> Iterator[Loss]:
    for change in plan.changes:
        if change.takes_away:
            yield _loss(plan.node, change, desired, settings)
        elif settings.max_removals == 0 and _taints_every_node(change, desired) and not plan.restores(change):
            yield Loss(plan.node, change, False, approves(desired.approved, change.entry))


def _all_at_stake(node: Node, settings: Settings) -> Iterator[Loss]:
    ownership = Ownership(node)
    ours = (entry for slot, entry in node.entries.items() if ownership.owner(slot))
    return (_loss(node, Change(entry, None, ""), Policy(), settings) for entry in ours)


def _loss(node: Node, change: Change, desired: Policy, settings: Settings) -> Loss:
    entry = change.before or change.entry
    record, wish = Ownership(node).record(entry.slot), desired.wishes.get(entry.slot)
    untrusted = not settings.trust_instance_tags and Owner.INSTANCE in {record, wish and wish.owner}
    # A kubelet cannot touch a taint, but it can register with any, or so late that it gets a stand-in.
    its_own = (
        (record is None or bool(change.after and not wish)) if entry.effect else belongs_in_ledger(entry.slot)
    )
    from_cluster = record in {Owner.CLUSTER, Owner.HOST}
    return Loss(node, change, untrusted or its_own, approves(desired.approved, entry), from_cluster)


def _taints_every_node(change: Change, desired: Policy) -> bool:
    """Say whether the change adds a taint from a cluster tag whose condition was probably forgotten."""
    entry = change.entry
    if change.before or entry.effect not in {Effect.NO_SCHEDULE, Effect.NO_EXECUTE}:
        return False
    # A NoSchedule that no tag asks for stands in for a NoExecute.
    wish = desired.wishes.get(entry.slot) or desired.wishes.get((entry.key, Effect.NO_EXECUTE))
    return wish is not None and wish.owner is Owner.CLUSTER and not wish.conditional


def _lost_its_tag(loss: Loss, desired: Policy) -> bool:
    owner, wish = Ownership(loss.node).owner(loss.entry.slot), desired.wishes.get(loss.entry.slot)
    return owner is not None and (wish is None or wish.owner != owner)


def _without(plan: Plan, losses: Collection[Loss]) -> Plan:
    """Leave these losses out of the plan, and the rest of the edit with them where that is safe."""
    if all(loss.forgeable for loss in losses):
        rest = plan.without({loss.entry.slot for loss in losses})
        # Otherwise a role could land beside a taint that a kubelet chose.
        return rest.gaining_no_label() if any(loss.entry.effect for loss in losses) else rest
    # Half an edit could open a dedicated Node to the wrong pods, so the whole edit waits. Lifting the gate
    # and putting back what someone erased are not part of the edit.
    return plan.only({c.entry.slot for c in plan.changes if c.entry.key == GATE or plan.restores(c)})


def _undecided_nodes(decisions: Sequence[Decision], snapshot: Snapshot) -> list[Node]:
    """List the Nodes that may have gone undecided, because a read failed or the time ran out."""
    decided = [each for each in decisions if each.reason is not Reason.AWS_ERROR]
    missed = snapshot.address_failures or {*snapshot.joined, *snapshot.unread} - {
        each.key for each in decided
    }
    known = {node.name for each in decided for node in each.subject.claims}
    return [node for node in snapshot.nodes if node.name not in known] if missed else []


def _explain(decision: Decision, settings: Settings, counts: Mapping[str, int] | None, now: datetime) -> str:
    # Forged losses come last, since there can be thousands of them.
    shown = sorted(decision.braked, key=lambda loss: (loss.forgeable, loss.name))[:MOST_NAMED]
    if counts is None:
        return f"The Node would {_harm(shown)}. MaxRemovals is set, so that is left to the next sweep."
    widths = {
        counts[loss.name]: _harm(x for x in shown if counts[x.name] == counts[loss.name]) for loss in shown
    }
    if any(loss.from_cluster for loss in shown):
        widths.setdefault(counts[_CLUSTER_WIDE], f"lose {_CLUSTER_WIDE}")
    said = [f"{n or 1:,} Node{'s' * (n > 1)} would {harm}." for n, harm in widths.items()]
    if max(widths) <= (settings.max_removals or 0) and not decision.subject.on_hook:
        said.append("More Nodes may be affected, because some instances could not be read.")
    group = f" --group={shlex.quote(name)}" if (name := decision.subject.group_name) else ""
    keys = {loss.approval for loss in shown} | (decision.desired.approved if decision.desired else set())
    return (
        f"{' '.join(said)} MaxRemovals is {settings.max_removals}, so this waits for approval. "
        "If it is a mistake, restore the tags. "
        f"To approve it, run `node-labeler apply --cluster {settings.cluster_name}{group}`, "
        f"or add the tag `{APPROVE_TAG}={spell_approval(keys, now.date())}`."
    )


def _harm(losses: Iterable[Loss]) -> str:
    names = {loss.name: loss.change.before for loss in losses}
    lost = " and the ".join(name for name, before in names.items() if before)
    added = [f"get the {name} from a cluster tag with no if: or unless:" for name in names if not names[name]]
    return " and ".join([f"lose the {lost}", *added] if lost else added)


def _counted_as(loss: Loss) -> list[str]:
    return [loss.name, _CLUSTER_WIDE] if loss.from_cluster else [loss.name]


def _count_nodes(losses: Iterable[Loss]) -> Counter[str]:
    return Counter(name for name, _ in {(name, x.node.name) for x in losses for name in _counted_as(x)})
