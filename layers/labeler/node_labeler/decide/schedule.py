"""Turn a sweep's snapshot into work, in an order that gives every instance its turn."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum
from typing import TypeVar

from node_labeler.decide.assess import IN_POOL, decide
from node_labeler.decide.brake import Brake, Consent, limit
from node_labeler.decide.decision import Decision
from node_labeler.decide.identity import ids_to_try
from node_labeler.decide.snapshot import Snapshot
from node_labeler.decide.subject import Subject, Unread
from node_labeler.model import Action, Group
from node_labeler.own_keys import is_gated
from node_labeler.reasons import Reason
from node_labeler.settings import Settings

T = TypeVar("T")

SWEEP_INTERVAL = 60
FEW_HELD = 100
"""If no more than this many instances are held, each gets a heartbeat in every sweep.

If more are held, they take turns.
"""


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
    action: Action | None = None
    """The instance's wait on our hook, or None if it is not waiting."""
    priority: Priority | None = None
    """None if there is nothing to write and no hook to complete."""
    consent: Consent = field(default_factory=Consent)
    """What the brake let through. If the Node is decided again, no other loss may be written."""

    @classmethod
    def of(
        cls, decision: Decision, action: Action | None, consent: Consent, settings: Settings, now: datetime
    ) -> "Work":
        # A waiting instance is expected to lose what it must. Its write first proves that the hook is ours.
        decision = decision if action else limit(decision, consent, settings, now)
        if action and action.entering_pool and isinstance(decision.subject, Unread):
            # An instance enters its pool unlabelled, so nothing needs to be known about it.
            decision = Decision(decision.subject, Reason.WARM_POOL, IN_POOL)
        soon_ready = decision.reason is Reason.NODE_NOT_READY and decision.plans
        if action and (releases(decision.reason, settings) or soon_ready):
            return cls(decision, action, Priority.RELEASE, consent)
        priority = Priority.GATED if any(map(is_gated, decision.subject.claims)) else Priority.DRIFT
        return cls(decision, action, priority if decision.plans else None, consent)

    @property
    def key(self) -> str:
        return self.decision.key

    @property
    def pool(self) -> str:
        subject = self.decision.subject
        return subject.pool if isinstance(subject, Subject) else subject.group_name or ""


def releases(reason: Reason, settings: Settings) -> bool:
    """Say whether the hook of an instance with this reason is completed."""
    return reason is not Reason.INSTANCE_GONE and (reason.continues or settings.dry_run)


def plan_work(
    snapshot: Snapshot,
    keys: Collection[str],
    settings: Settings,
    now: datetime,
    *,
    evict: bool = False,
    approve: bool = False,
    out_of_time: Callable[[], bool] = lambda: False,
) -> list[Work]:
    """Decide about each instance, and then apply the brake to the whole. `approve` consents to every loss.

    Once the time is up, only the instances that wait on our hook are still decided.
    """

    def is_idle(key: str) -> bool:
        return key in snapshot.instances and any(map(is_gated, snapshot.claims.on(snapshot.instances[key])))

    decisions = [
        decide(snapshot.find(key), snapshot.rule, settings, now, evict=evict)
        for key in sorted(shuffled(keys, now), key=is_idle, reverse=True)
        if key in snapshot.actions or not out_of_time()
    ]
    consent = Consent.given if approve else Brake(decisions, snapshot, settings).consent
    return [
        Work.of(d, snapshot.actions.get(d.key), consent(d, evict=evict), settings, now) for d in decisions
    ]


def in_reading_order(snapshot: Snapshot) -> list[Group]:
    """List the groups with a gated Node or an instance that waits, and then those of the other Nodes."""
    joined = {(snapshot.group_name(key), is_gated(n)) for n in snapshot.nodes for key in ids_to_try(n)}
    idle = {*snapshot.waiting_groups, *(name for name, gated in joined if gated)}
    names = shuffled(snapshot.groups.keys() & {*idle, *dict(joined)}, snapshot.read_at)
    return [snapshot.groups[name] for name in sorted(names, key=lambda name: name not in idle)]


def in_write_order(work: Iterable[Work], now: datetime) -> list[Work]:
    """Pick the work that has something to do, most urgent first, with the pools taking turns."""
    fair = in_fair_order([each for each in work if each.priority is not None], now)
    return [each for priority in Priority for each in fair if each.priority is priority]


def in_fair_order(work: Sequence[Work], now: datetime) -> list[Work]:
    """Take one instance from each pool in turn. The order of both changes from sweep to sweep."""
    seed = now.isoformat()
    by_pool = sorted(work, key=lambda each: (_number(seed + each.pool), _number(seed + each.key)))
    return in_turns(by_pool, lambda each: (each.priority, each.pool))


def in_turns(items: Iterable[T], kind_of: Callable[[T], Hashable]) -> list[T]:
    """Take the first item of each kind, then the second of each, and so on. Ties keep their order."""
    taken = Counter[Hashable]()

    def turn(item: T) -> int:
        kind = kind_of(item)
        taken[kind] += 1
        return taken[kind]

    return sorted(items, key=turn)


def shuffled(names: Iterable[str], now: datetime) -> list[str]:
    """Shuffle by the clock, since a sweep remembers nothing of the one before it."""
    seed = now.isoformat()
    return sorted(names, key=lambda name: _number(seed + name))


def due_heartbeats(held: Sequence[Work], now: datetime) -> list[Work]:
    """Choose the held instances that get a heartbeat in this sweep, in the order to send them."""
    # Whoever set a hook to default to CONTINUE prefers capacity to labels, so that hook is left to time out.
    at_risk = [each for each in held if each.action and each.action.abandons]
    if len(at_risk) > FEW_HELD:
        at_risk = [each for each in at_risk if each.action and _is_turn(each.action, now)]
    return in_fair_order(at_risk, now)


def _is_turn(action: Action, now: datetime) -> bool:
    """Say whether the clock is inside the instance's turn, which comes round within a third of its timeout.

    A turn lasts two sweep intervals and comes round one interval early, so a sweep that starts up to a
    minute late neither misses it nor stretches the gap past that third.
    """
    turn = 2 * SWEEP_INTERVAL
    period = (action.timeout // 3 // SWEEP_INTERVAL - 1) * SWEEP_INTERVAL
    return period <= turn or (now.timestamp() + _number(action.instance_id) % period) % period < turn


def _number(text: str) -> int:
    return int.from_bytes(hashlib.blake2s(text.encode(errors="backslashreplace"), digest_size=8).digest())
