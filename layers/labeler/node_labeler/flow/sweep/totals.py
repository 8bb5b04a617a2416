"""What a sweep's results add up to, and which of them are worth reporting."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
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
    """The Nodes that have been gated for too long, or None if the Nodes or the groups could not be listed."""
    blocked: int | None = 0
    """The serving Nodes that wait for a person. None if none was seen, but some may have been missed."""
    losses: Mapping[str, int] = field(default_factory=dict)
    """For each label or taint, how many serving Nodes lost it."""


def add_up(
    snapshot: Snapshot, results: Sequence[Result], now: datetime, *, undecided: int = 0, dry_run: bool = False
) -> Totals:
    excused: set[str] = set()
    for result in results:
        if result.outcome.reason is Reason.WARM_POOL:
            excused.update(node.name for node in result.work.decision.subject.claims)
        if not dry_run:
            excused.update(plan.node.name for plan in result.outcome.plans if plan.lifts_gate)
    gated = [
        n for n in snapshot.nodes if is_gated(n) and now - n.created > LONG_GATED and n.name not in excused
    ]
    left = undecided + sum(result.postponed for result in results)
    failed = any(
        r.outcome.failure or r.outcome.reason is Reason.AWS_ERROR for r in results if not r.work.action
    )
    held = sum(result.outcome.hook is HookState.HELD for result in results)
    unlisted = snapshot.nodes_failure or snapshot.groups_failure
    unseen = (
        snapshot.failures or undecided or any(r.work.decision.reason is Reason.AWS_ERROR for r in results)
    )
    blocked = sum(len(blocked_nodes(result.work, result.outcome)) for result in results)
    serving = [p for r in results if not r.work.action for p in r.outcome.plans if not p.first_labelling]
    lost = [c.entry for plan in serving for c in plan.changes if c.takes_away and not c.entry.annotation]
    return Totals(
        completed=not (snapshot.failures or left or failed),
        held=None if snapshot.groups_failure and not held else held,
        left=left,
        long_gated=None if unlisted else [node.name for node in gated],
        blocked=None if unseen and not blocked else blocked,
        losses=Counter(f"{entry.kind} {entry.key}" for entry in lost),
    )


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
