"""What a proposal causes: whatever the sweep would do after it, and would not have done anyway."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from node_labeler.decide.brake import Loss
from node_labeler.decide.plan import Change, Plan
from node_labeler.model import Effect, Entry, Owner, Slot
from node_labeler.reasons import Reason
from node_labeler.tags.approvals import approves
from node_labeler.tags.policy import Policy
from node_labeler_cli.preview.decisions import asks_to_evict, decide_strictly
from node_labeler_cli.preview.reading import Reading
from node_labeler_cli.preview.rows import Row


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
    def node_and_key(self) -> tuple[str, str]:
        return self.node, self.change.entry.key

    @property
    def needs_approval(self) -> bool:
        return self.harm is not None and not self.approved

    @property
    def identity(self) -> tuple[str, Entry | None, Entry | None, bool]:
        """A step is the same whichever tag asks for it, but not once its approval is given or withdrawn."""
        return self.node, self.change.before, self.change.after, self.approved


@dataclass(frozen=True)
class Outlook:
    """What one set of tags asks of the Nodes, and what is wrong with it."""

    steps: Sequence[Step] = ()
    errors: Sequence[str] = ()
    rows: Sequence[Row] = ()

    def split(self, before: "Outlook") -> tuple["Outlook", "Outlook"]:
        """Return what is new since `before`, and what was already there."""
        known_steps = {step.identity for step in before.steps}
        new_steps, old_steps = [], []
        for step in self.steps:
            if step.identity in known_steps:
                old_steps.append(step)
            else:
                new_steps.append(step)

        known_errors = set(before.errors)
        new_errors = [error for error in self.errors if error not in known_errors]
        old_errors = [error for error in self.errors if error in known_errors]
        return Outlook(new_steps, new_errors), Outlook(old_steps, old_errors)


def find_outlook(reading: Reading, rows: Sequence[Row], errors: Sequence[str]) -> Outlook:
    """List the steps of these rows, and add the rows' own errors to those of the sources."""
    strict = decide_strictly(reading, rows, evict=False)
    steps: list[Step] = []
    all_errors = list(errors)
    for row in strict:
        steps += _steps(row)
        if row.decision.reason is Reason.INVALID_TAGS:
            all_errors.append(row.decision.why)

    # A sweep only stands in for a NoExecute taint, so it takes a second look to see what would evict.
    evicting = [row for row in rows if asks_to_evict(row)]
    for row in decide_strictly(reading, evicting, evict=True):
        steps += [step for step in _steps(row) if step.harm is Harm.EVICTION]
    return Outlook(steps, list(dict.fromkeys(all_errors)), strict)


def _steps(row: Row) -> Iterator[Step]:
    desired = row.decision.desired or Policy()
    losses = {loss.change: loss for loss in row.losses}
    for plan in row.approved_plans:
        for change in plan.changes:
            loss = losses.get(change)
            approved = loss.approved if loss else _is_named(change, desired)
            harm = _harm(plan, change, loss)
            yield Step(row, plan.node.name, change, harm, approved, _is_from_cluster(change, desired, loss))
    for change in row.decision.withheld:
        yield Step(row, row.decision.nodes[0].name, change, None, approved=False, from_cluster=False)


def _harm(plan: Plan, change: Change, loss: Loss | None) -> Harm | None:
    if change.verb == "set" and change.entry.effect == Effect.NO_EXECUTE and not plan.first_labelling:
        return Harm.EVICTION
    if loss is None:
        return None
    return Harm.LOSS if change.before else Harm.BLANKET_TAINT


def _is_from_cluster(change: Change, desired: Policy, loss: Loss | None) -> bool:
    if wish := desired.wishes.get(change.entry.slot):
        return wish.owner is Owner.CLUSTER
    return loss is not None and loss.from_cluster


def _is_named(change: Change, desired: Policy) -> bool:
    entry = change.before or change.entry
    if entry.effect == Effect.NO_SCHEDULE and entry.slot not in desired.wishes:
        # It stands in for a NoExecute taint, so the approval of that one covers it.
        wish = desired.wishes.get(Slot.taint(entry.key, Effect.NO_EXECUTE))
        if wish and approves(desired.approved, wish.entry):
            return True
    return approves(desired.approved, entry)
