"""Every rule about losses: what is one, which may be written, and what waits with those that may not.

A loss is the removal of a label or taint, or a change of its value. Losing a label deletes DaemonSet pods at
once, and losing a taint opens the Node to every pod.
"""

import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace

from node_labeler.decide.decision import Decision, Loss
from node_labeler.decide.identity import ids_to_try
from node_labeler.decide.ownership import Ownership
from node_labeler.decide.plan import Plan
from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import ROLE_PREFIX, Entry, Node, Owner, Slot
from node_labeler.own_keys import belongs_in_ledger, is_gated
from node_labeler.reasons import Reason
from node_labeler.settings import Settings
from node_labeler.tags.policy import Policy
from node_labeler.tags.protection import role_of
from node_labeler.tags.resource import APPROVE_TAG

MOST_NAMED = 20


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
            if is_gated(plan.node) or not all(loss.forgeable for loss in mistyped):
                continue
            plan = _without(plan, mistyped)
        plans.append(plan)
        slots = {change.entry.slot for change in plan.changes}
        losses += [x for x in taken if x.entry.slot in slots and _counts(x, plan, decision.subject.on_hook)]
    decision = replace(decision, plans=tuple(plan for plan in plans if plan.writes), losses=tuple(losses))
    if not orphans:
        return decision
    names = ", ".join(sorted({loss.name for loss in orphans}))
    why = f"{' '.join(desired.typos)} The Node would lose the {names}, so correct or delete that tag."
    return replace(decision, reason=Reason.INVALID_TAGS, why=why)


def approves(items: Set[str], entry: Entry) -> bool:
    """Say whether these items of an approve tag name the key."""
    return not items.isdisjoint({entry.key, entry.key.removeprefix(ROLE_PREFIX), role_of(entry)})


class Brake:
    """Counts the losses of a whole sweep, before anything is written."""

    def __init__(self, decisions: Sequence[Decision], snapshot: Snapshot, settings: Settings) -> None:
        self._limit = settings.max_removals
        serving = (each for each in decisions if not each.subject.on_hook)
        losses = [loss for each in serving for loss in each.losses if not loss.approved]
        self._counts = _count_nodes(losses)
        self._unforgeable = _count_nodes(loss for loss in losses if not loss.forgeable)
        # These Nodes count too. Otherwise a loss on many Nodes could get past the brake a few Nodes at a
        # time, while some EC2 calls fail.
        undecided = _undecided_nodes(decisions, snapshot) if losses else []
        self._hidden = Counter(
            slot for node in undecided for slot in node.entries if Ownership(node).owner(slot)
        )

    def consent(self, decision: Decision, *, evict: bool = False) -> Consent:
        if self._limit is None:
            return Consent(evict=evict)
        narrow = (x for x in decision.losses if decision.subject.on_hook or self._width(x) <= self._limit)
        return Consent(frozenset(loss.entry.slot for loss in narrow), evict, self._counts)

    def _width(self, loss: Loss) -> int:
        # Losses that a node could cause by itself never count against a loss that it could not cause.
        seen = (self._counts if loss.forgeable else self._unforgeable)[loss.name]
        return seen + self._hidden[loss.entry.slot]


def limit(decision: Decision, consent: Consent, settings: Settings) -> Decision:
    """Take out of the plans every loss that has neither an approval nor this consent."""
    allowed = consent.losses
    braked = [x for x in decision.losses if not (x.approved or allowed is None or x.entry.slot in allowed)]
    if not braked:
        return decision
    plans = (_without(plan, [loss for loss in braked if loss.node is plan.node]) for plan in decision.plans)
    writes = tuple(plan for plan in plans if plan.writes)
    decision = replace(decision, plans=writes, braked=tuple(braked), once_approved=decision.plans)
    if decision.reason is Reason.INVALID_TAGS:
        return decision
    return replace(decision, reason=Reason.NEEDS_APPROVAL, why=_explain(decision, settings, consent.counts))


def _taken_by(plan: Plan, desired: Policy, settings: Settings) -> Iterator[Loss]:
    ownership = Ownership(plan.node)
    for change in plan.changes:
        if (entry := change.before) and change.takes_away:
            owner, wish = ownership.owner(entry.slot), desired.wishes.get(entry.slot)
            untrusted = not settings.trust_instance_tags and Owner.INSTANCE in {owner, wish and wish.owner}
            # A kubelet can register with any taint, but cannot touch one afterwards.
            its_own = owner is None if entry.kind == "taint" else belongs_in_ledger(entry.slot)
            yield Loss(plan.node, change, untrusted or its_own, approves(desired.approved, entry))


def _counts(loss: Loss, plan: Plan, on_hook: bool) -> bool:
    """Say whether a serving pod could depend on the key. None depends on an annotation."""
    # A first labelling with no hook may change a taint freely. Otherwise a kubelet could keep its own value
    # of the taint, since without a hook the sweep cannot tell that the instance is starting.
    free = plan.first_labelling and loss.entry.kind == "taint" and not on_hook
    return not (free or loss.entry.annotation or is_gated(plan.node))


def _lost_its_tag(loss: Loss, desired: Policy) -> bool:
    owner, wish = Ownership(loss.node).owner(loss.entry.slot), desired.wishes.get(loss.entry.slot)
    return owner is not None and (wish is None or wish.owner != owner)


def _without(plan: Plan, losses: Collection[Loss]) -> Plan:
    """Leave these losses out of the plan, and the rest of the edit with them where that is safe."""
    slots = {loss.entry.slot for loss in losses}
    if plan.first_labelling or all(loss.forgeable for loss in losses):
        return plan.only(lambda slot: slot not in slots)
    # Half an edit could open a dedicated Node to the wrong pods, so the whole edit waits. Keys of ours that
    # someone erased are still put back, since they are not part of the edit.
    ownership = Ownership(plan.node)
    return plan.only(
        {
            c.entry.slot for c in plan.changes if c.before is None and ownership.record(c.entry.slot)
        }.__contains__
    )


def _undecided_nodes(decisions: Sequence[Decision], snapshot: Snapshot) -> list[Node]:
    """List the Nodes that could not be decided about, because a read failed or the time ran out."""
    decided = {each.key for each in decisions if each.reason is not Reason.AWS_ERROR}
    undecided = [snapshot.instances[key] for key in set(snapshot.joined) - decided]
    # A Node that only claims an instance does not count. Otherwise a node could trigger the brake by pointing
    # at an instance that was not read.
    hidden = {
        node.name for each in undecided for node in snapshot.rule.match(each, snapshot.claims.on(each)).nodes
    }
    known = {node.name for each in decisions for node in each.subject.claims}
    return [
        node
        for node in snapshot.nodes
        if node.name in hidden
        or (
            node.name not in known
            and (snapshot.address_failures or ids_to_try(node) & snapshot.unread.keys())
        )
    ]


def _explain(decision: Decision, settings: Settings, counts: Mapping[str, int] | None) -> str:
    # Forged losses come last, since there can be thousands of them.
    shown = sorted(decision.braked, key=lambda loss: (loss.forgeable, loss.name))[:MOST_NAMED]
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
    group = f" --group={shlex.quote(name)}" if (name := decision.subject.group_name) else ""
    keys = {loss.approval for loss in shown} | (decision.desired.approved if decision.desired else set())
    return (
        f"{lost}.{more} MaxRemovals is {settings.max_removals}, so this waits for approval. "
        "If it is a mistake, restore the tags. "
        f"To approve it, run `node-labeler apply --cluster {settings.cluster_name}{group}`, "
        f"or add the tag `{APPROVE_TAG}={' '.join(sorted(keys))}`."
    )


def _count_nodes(losses: Iterable[Loss]) -> Counter[str]:
    return Counter(name for name, _ in {(loss.name, loss.node.name) for loss in losses})
