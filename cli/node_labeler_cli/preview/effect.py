"""What a proposal causes: whatever the sweep would do after it, and would not have done anyway."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, partial

from node_labeler.decide.consent import Consent
from node_labeler.decide.plan import Change
from node_labeler.decide.snapshot import Snapshot
from node_labeler.model import Effect, Entry, Owner
from node_labeler.reasons import Reason
from node_labeler.tags.approvals import approves
from node_labeler.tags.policy import Policy
from node_labeler_cli.session.inventory import Inventory, Row


class Harm(Enum):
    LOSS = auto()
    BLANKET_TAINT = auto()
    EVICTION = auto()


@dataclass(frozen=True)
class Step:
    """One change to one Node, whether or not it has to wait."""

    row: Row
    node: str
    change: Change
    harm: Harm | None
    approved: bool
    from_cluster: bool
    """Whether the cluster's tags gave the key that is lost, or ask for the one that is set."""

    @property
    def to_name(self) -> Entry:
        """Return what an approve tag must name: the old value, or else what is added."""
        return self.change.before or self.change.entry

    @property
    def needs_approval(self) -> bool:
        return self.harm is not None and not self.approved

    @property
    def identity(self) -> tuple[str, Entry | None, Entry | None, bool]:
        """A step is the same whichever tag asks for it, but not once its approval is given or withdrawn."""
        return self.node, self.change.before, self.change.after, self.approved


class Sweeps:
    """What a sweep would decide about one snapshot. Each way of asking is worked out only once."""

    def __init__(self, inventory: Inventory, snapshot: Snapshot, consent: Consent) -> None:
        self._settings = inventory.labeler.settings
        self._consent = consent
        self._rows = cache(partial(inventory.rows, snapshot=snapshot))

    def as_set(self) -> list[Row]:
        return self._rows(self._consent, settings=self._settings)

    def strict(self, *, evict: bool) -> list[Row]:
        """Decide as if MaxRemovals were 0, so that only an approve tag approves a loss."""
        settings = replace(self._settings, approves_every_loss=False)
        return self._rows(replace(self._consent, evict=evict), settings=settings)


@dataclass(frozen=True)
class Outlook:
    """What one set of tags asks of the Nodes, and what is wrong with it."""

    steps: Sequence[Step] = ()
    errors: Sequence[str] = ()
    rows: Sequence[Row] = ()

    @classmethod
    def of(cls, sweeps: Sweeps, chosen: Callable[[Row], bool], errors: Sequence[str]) -> "Outlook":
        rows = list(filter(chosen, sweeps.strict(evict=False)))
        steps = [step for row in rows for step in _steps(row)]
        # A sweep only stands in for a NoExecute taint, so it takes a second look to see what would evict.
        if any(map(_asks_to_evict, rows)):
            later = (step for row in filter(chosen, sweeps.strict(evict=True)) for step in _steps(row))
            steps += [step for step in later if step.harm is Harm.EVICTION]
        invalid = (row.decision.why for row in rows if row.decision.reason is Reason.INVALID_TAGS)
        return cls(steps, list(dict.fromkeys([*errors, *invalid])), rows)

    def split(self, before: "Outlook") -> tuple["Outlook", "Outlook"]:
        """Return what is new since `before`, and what was already there."""
        steps, errors = {step.identity for step in before.steps}, set(before.errors)

        def part(*, old: bool) -> Outlook:
            return Outlook(
                [each for each in self.steps if (each.identity in steps) is old],
                [each for each in self.errors if (each in errors) is old],
            )

        return part(old=False), part(old=True)


def _asks_to_evict(row: Row) -> bool:
    desired = row.decision.desired
    return desired is not None and any(effect == Effect.NO_EXECUTE for _, effect in desired.wishes)


def _steps(row: Row) -> Iterator[Step]:
    desired = row.decision.desired or Policy()
    losses = {loss.change: loss for loss in row.losses}
    for plan in row.approved_plans:
        for change in plan.changes:
            harm = None
            if change.verb == "set" and change.entry.effect == Effect.NO_EXECUTE and not plan.first_labelling:
                harm = Harm.EVICTION
            elif change in losses:
                harm = Harm.LOSS if change.before else Harm.BLANKET_TAINT
            loss, wish = losses.get(change), desired.wishes.get(change.entry.slot)
            from_cluster = wish.owner is Owner.CLUSTER if wish else bool(loss and loss.from_cluster)
            approved = loss.approved if loss else _is_named(change, desired)
            yield Step(row, plan.node.name, change, harm, approved, from_cluster)
    for change in row.decision.withheld:
        yield Step(row, row.decision.nodes[0].name, change, None, approved=False, from_cluster=False)


def _is_named(change: Change, desired: Policy) -> bool:
    entry = change.before or change.entry
    if entry.effect == Effect.NO_SCHEDULE and entry.slot not in desired.wishes:
        # It stands in for a NoExecute taint, so the approval of that one covers it.
        wish = desired.wishes.get((entry.key, Effect.NO_EXECUTE))
        if wish and approves(desired.approved, wish.entry):
            return True
    return approves(desired.approved, entry)
