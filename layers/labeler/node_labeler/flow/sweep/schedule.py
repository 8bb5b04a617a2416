"""Turn a sweep's snapshot into work, in an order that gives every instance its turn."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum

from node_labeler.decide.assess import IN_POOL, decide
from node_labeler.decide.consent import Consent
from node_labeler.decide.decision import Decision, releases
from node_labeler.decide.identity import ids_to_try
from node_labeler.decide.snapshot import Snapshot
from node_labeler.decide.standing import NO_EVIDENCE, ON_HOOK
from node_labeler.decide.subject import Subject, Unread
from node_labeler.flow.turns import in_turns, shuffled, stable_number
from node_labeler.model import Action, Group
from node_labeler.own_keys import is_gated
from node_labeler.reasons import Reason
from node_labeler.settings import Settings


class Priority(IntEnum):
    """Writes are made in this order. Heartbeats come between the gated Nodes and the drift."""

    RELEASE = 0
    """The instance waits on our hook, and may move on once its Node is right."""
    GATED = 1
    """The Node is gated, so it takes no pods until it is written."""
    DRIFT = 2


@dataclass(frozen=True, slots=True)
class Work:
    """What a sweep has to do for one instance."""

    decision: Decision
    action: Action | None
    """The instance's wait on our hook, or None if it is not waiting."""
    priority: Priority | None
    """None if there is nothing to write and no hook to complete."""
    consent: Consent
    """What the operator was shown and allowed. If the Node is decided again, nothing more may be done."""

    @classmethod
    def of(cls, decision: Decision, action: Action | None, consent: Consent, settings: Settings) -> "Work":
        if action and action.entering_pool and isinstance(decision.subject, Unread):
            # An instance enters its pool unlabelled, so nothing needs to be known about it.
            decision = Decision(decision.subject, Reason.WARM_POOL, IN_POOL)

        soon_ready = decision.reason is Reason.NODE_NOT_READY and decision.plans
        priority = None
        if action and (releases(decision.reason, settings) or soon_ready):
            priority = Priority.RELEASE
        elif decision.plans and any(map(is_gated, decision.subject.claims)):
            priority = Priority.GATED
        elif decision.plans:
            priority = Priority.DRIFT
        return cls(decision, action, priority, _narrowed(consent, decision))

    @property
    def key(self) -> str:
        return self.decision.key

    @property
    def pool(self) -> str:
        subject = self.decision.subject
        return subject.pool if isinstance(subject, Subject) else subject.group_name or ""


def plan_work(
    snapshot: Snapshot,
    keys: Collection[str],
    settings: Settings,
    now: datetime,
    *,
    consent: Consent,
    out_of_time: Callable[[], bool] = lambda: False,
) -> list[Work]:
    """Decide about each instance. Once the time is up, only those that wait on our hook are still decided."""

    def is_idle(key: str) -> bool:
        return key in snapshot.instances and any(map(is_gated, snapshot.claims.on(snapshot.instances[key])))

    work = []
    for key in sorted(shuffled(keys, now), key=is_idle, reverse=True):
        action = snapshot.actions.get(key)
        if action is None and out_of_time():
            continue
        # The instance may be waiting on another tool's hook. Its write first proves that ours is open.
        evidence = ON_HOOK if action else NO_EVIDENCE
        decision = decide(
            snapshot.find(key), snapshot.rule, settings, now, consent=consent, evidence=evidence
        )
        work.append(Work.of(decision, action, consent, settings))
    return work


def _narrowed(consent: Consent, decision: Decision) -> Consent:
    """Return the part of the consent that this decision uses."""
    losses = (loss.entry for loss in decision.losses)
    labels = (change.entry for change in decision.instance_labels)
    return Consent(
        losses=frozenset(entry for entry in losses if entry in consent.losses),
        instance_labels=frozenset(entry for entry in labels if entry in consent.instance_labels),
        evict=consent.evict,
    )


def in_reading_order(snapshot: Snapshot) -> list[Group]:
    """List the groups with a gated Node or an instance that waits, and then those of the other Nodes."""
    with_nodes: set[str | None] = set()
    urgent: set[str | None] = set(snapshot.waiting_groups)
    for node in snapshot.nodes:
        names = set(map(snapshot.group_name, ids_to_try(node)))
        with_nodes |= names
        if is_gated(node):
            urgent |= names
    listed = [name for name in snapshot.groups if name in urgent or name in with_nodes]
    ordered = sorted(shuffled(listed, snapshot.read_at), key=lambda name: name not in urgent)
    return [snapshot.groups[name] for name in ordered]


def in_write_order(work: Iterable[Work], now: datetime) -> list[Work]:
    """Pick the work that has something to do, most urgent first, with the pools taking turns."""
    fair = in_fair_order([each for each in work if each.priority is not None], now)
    return [each for priority in Priority for each in fair if each.priority is priority]


def in_fair_order(work: Sequence[Work], now: datetime) -> list[Work]:
    """Take one instance from each pool in turn. The order of both changes from sweep to sweep."""
    seed = now.isoformat()
    by_pool = sorted(work, key=lambda each: (stable_number(seed + each.pool), stable_number(seed + each.key)))
    return in_turns(by_pool, lambda each: (each.priority, each.pool))
