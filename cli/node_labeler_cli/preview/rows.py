"""One instance or host, with what a sweep would decide about it."""

from dataclasses import dataclass, replace
from functools import cached_property

from node_labeler.decide.brake import Loss
from node_labeler.decide.decision import Decision, Outcome, list_changes
from node_labeler.decide.plan import Change, Plan
from node_labeler.decide.subject import Host, Subject
from node_labeler.flow.sweep.schedule import Work
from node_labeler.flow.sweep.totals import needs_attention
from node_labeler.model import Action
from node_labeler.own_keys import is_paused
from node_labeler.reasons import Reason


@dataclass(frozen=True)
class Row:
    """One instance or host, as the commands show it."""

    work: Work
    """What `apply` would carry out."""
    outcome: Outcome
    state: str | None
    """The instance's lifecycle state in its group."""

    @property
    def decision(self) -> Decision:
        return self.work.decision

    @property
    def subject(self) -> Subject | None:
        """Return what was read of the instance, or None for a host or an instance that EC2 does not show."""
        return subject if isinstance(subject := self.decision.subject, Subject) else None

    @property
    def action(self) -> Action | None:
        return self.work.action

    @property
    def approved_plans(self) -> tuple[Plan, ...]:
        """Return its plans as they would be if every loss were approved."""
        return self.decision.once_approved or self.decision.plans

    @property
    def losses(self) -> tuple[Loss, ...]:
        """Return what those plans take from a serving Node, and the taints for every Node that they add."""
        return tuple(loss for loss in self.decision.losses if not is_paused(loss.node))

    @cached_property
    def explanation(self) -> str:
        """Return the outcome's message without its list of changes, which a kubelet can make very long."""
        return self.outcome.message.replace(list_changes(self.outcome.changes), "").strip()

    @cached_property
    def braked(self) -> list[Change]:
        """Return the changes that wait until a loss is approved."""
        if not self.decision.braked:
            return []
        made: set[Change] = set()
        for plan in self.decision.plans:
            made.update(plan.changes)
        removed = {change.before for change in made if change.after is None}
        waiting = []
        for plan in self.decision.once_approved:
            for change in plan.changes:
                if change.after and change.before in removed:
                    # An approved label's old value goes at once, and only its new value waits.
                    waiting.append(replace(change, before=None))
                elif change not in made:
                    waiting.append(change)
        return waiting

    @property
    def waiting(self) -> list[Change]:
        """Return the changes that wait for an approval, or for --trust-instance-tags."""
        return [*self.braked, *self.decision.withheld]

    @property
    def instance(self) -> str:
        return self.outcome.instance or ""

    @property
    def is_host(self) -> bool:
        return isinstance(self.decision.subject, Host)

    @property
    def key(self) -> str:
        """Return a value that identifies this row, even if it has no instance."""
        return self.work.key

    @property
    def to_release(self) -> bool:
        return self.action is not None and self.outcome.reason.continues

    @property
    def to_do(self) -> bool:
        """Say whether `apply` would write its Node or release its hook."""
        return bool(self.outcome.plans) or self.to_release

    @property
    def is_problem(self) -> bool:
        reason = self.outcome.reason
        if reason.continues and reason is not Reason.NEEDS_EVICTION:
            return False
        return self.action is not None or needs_attention(self.outcome, self.decision.subject.claims)
