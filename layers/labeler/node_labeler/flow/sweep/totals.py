"""What a sweep's results add up to, and which of them are worth reporting."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from node_labeler.decide.decision import Outcome
from node_labeler.decide.snapshot import Snapshot
from node_labeler.flow.sweep.schedule import Work
from node_labeler.model import Node
from node_labeler.own_keys import is_gated, is_serving
from node_labeler.reasons import HookState, Reason

LONG_GATED = timedelta(minutes=10)

_QUIET = {Reason.UP_TO_DATE, Reason.NO_TAGS, Reason.WARM_POOL, Reason.INSTANCE_GONE}


@dataclass(frozen=True, slots=True)
class Result:
    work: Work
    outcome: Outcome
    postponed: bool = False
    """Whether its write was left for the next sweep."""


@dataclass(frozen=True, slots=True)
class Totals:
    completed: bool
    held: int | None
    """None if none was seen, but some groups could not be listed."""
    left: int
    """The number of instances that the sweep had no time for."""
    long_gated: list[str] | None
    """The Nodes that have been gated for too long, or None if none was seen but some may have been missed."""
    blocked: int | None
    """The serving Nodes that wait for a person. None if none was seen, but some may have been missed."""
    losses: Mapping[str, int]
    """For each label or taint, how many serving Nodes lost it."""

    @property
    def gauges(self) -> dict[str, int]:
        """Return the metrics. One that could not be counted is left out, so that it clears no alarm."""
        gauges = {"SweepsCompleted": int(self.completed)}
        if self.held is not None:
            gauges["HeldInstances"] = self.held
        if self.long_gated is not None:
            gauges["LongGatedNodes"] = len(self.long_gated)
        if self.blocked is not None:
            gauges["BlockedNodes"] = self.blocked
        return gauges


def add_up(
    snapshot: Snapshot, results: Sequence[Result], now: datetime, *, undecided: int, dry_run: bool
) -> Totals:
    """`undecided` is the number of instances that the sweep had no time to decide about."""
    left = undecided + sum(result.postponed for result in results)
    return Totals(
        completed=not (snapshot.failures or left or any(map(_failed, results))),
        held=_held(snapshot, results),
        left=left,
        long_gated=_long_gated(snapshot, results, now, dry_run=dry_run),
        blocked=_blocked(snapshot, results, undecided),
        losses=_losses(results),
    )


def _failed(result: Result) -> bool:
    """A fault that holds an instance on the hook has an alarm of its own."""
    outcome = result.outcome
    return not result.work.action and (outcome.failure is not None or outcome.reason is Reason.AWS_ERROR)


def _held(snapshot: Snapshot, results: Sequence[Result]) -> int | None:
    held = sum(result.outcome.hook is HookState.HELD for result in results)
    return None if snapshot.groups_failure and not held else held


def _long_gated(
    snapshot: Snapshot, results: Sequence[Result], now: datetime, *, dry_run: bool
) -> list[str] | None:
    if snapshot.nodes_failure:
        return None
    excused: set[str] = set()
    for result in results:
        if result.outcome.reason is Reason.WARM_POOL:
            excused.update(node.name for node in result.work.decision.subject.claims)
        if not dry_run:
            excused.update(plan.node.name for plan in result.outcome.plans if plan.lifts_gate)
    overdue = [node.name for node in snapshot.nodes if is_gated(node) and now - node.created > LONG_GATED]
    long_gated = [name for name in overdue if name not in excused]
    if not snapshot.groups_failure:
        return long_gated

    # A Node whose group was not read may be in a warm pool.
    decided: set[str] = set()
    for result in results:
        decided.update(node.name for node in result.work.decision.subject.claims)
    return [name for name in long_gated if name in decided] or None


def _blocked(snapshot: Snapshot, results: Sequence[Result], undecided: int) -> int | None:
    blocked = sum(len(blocked_nodes(result.work, result.outcome)) for result in results)
    unread = any(result.work.decision.reason is Reason.AWS_ERROR for result in results)
    if not blocked and (snapshot.failures or undecided or unread):
        return None
    return blocked


def _losses(results: Sequence[Result]) -> Counter[str]:
    losses = Counter[str]()
    for result in results:
        for plan in result.outcome.plans:
            if result.work.action or plan.first_labelling:
                continue
            lost = [each.entry for each in plan.changes if each.takes_away and not each.entry.annotation]
            losses.update(f"{entry.kind} {entry.key}" for entry in lost)
    return losses


def blocked_nodes(work: Work, outcome: Outcome) -> list[Node]:
    """List the instance's Nodes that count towards BlockedNodes.

    Held and gated ones have their own alarms.
    """
    # Any node can claim to be another instance, and must not be able to raise an alarm by doing so.
    blocks = outcome.reason.blocks and outcome.reason is not Reason.IDENTITY_MISMATCH
    starting = outcome.hook in {HookState.HELD, HookState.CONTINUED}
    return list(filter(is_serving, work.decision.nodes)) if blocks and not starting else []


def needs_attention(outcome: Outcome, claims: Iterable[Node]) -> bool:
    """Say whether something changed or is wrong. A sweep says nothing of the rest."""
    if outcome.plans or outcome.hook:
        return True
    # A Node with an unexpected name does not matter if its instance has no tag of ours and no gate.
    if outcome.reason is Reason.IDENTITY_MISMATCH:
        return outcome.tagged or any(map(is_gated, claims))
    return outcome.reason not in _QUIET
