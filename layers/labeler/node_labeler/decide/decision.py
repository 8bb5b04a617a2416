"""What should happen to one instance, and how it ended."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from node_labeler.decide.brake import Loss
from node_labeler.decide.plan import Change, Plan
from node_labeler.decide.subject import HOST_KEY, Host, Subject, Unread
from node_labeler.model import Node
from node_labeler.reasons import Failure, HookState, Reason, printable
from node_labeler.settings import Settings
from node_labeler.tags.policy import Policy


@dataclass(frozen=True, slots=True)
class Outcome:
    """How the work on one instance or event ended."""

    instance: str | None
    reason: Reason
    message: str
    node: str | None = None
    group: str | None = None
    plans: tuple[Plan, ...] = ()
    warnings: tuple[str, ...] = ()
    hook: HookState | None = None
    """None if the instance was not waiting on our hook."""
    tagged: bool = True
    """This is False if the instance and its group are known to have no tag of ours."""
    failure: Failure | None = field(default=None, compare=False)
    """The fault behind the message, if there was one."""

    @classmethod
    def of(cls, failure: Failure, instance: str | None = None, group: str | None = None) -> "Outcome":
        return cls(instance, failure.reason, failure.message, group=group, failure=failure)

    @property
    def changes(self) -> list[Change]:
        return [change for plan in self.plans for change in plan.changes]


@dataclass(frozen=True, slots=True)
class Decision:
    """What should happen to one instance. Nothing has been written yet."""

    subject: Subject | Host | Unread
    reason: Reason
    why: str = ""
    """What the message says besides listing the changes."""
    nodes: tuple[Node, ...] = ()
    """The Nodes that belong to the instance, newest first."""
    plans: tuple[Plan, ...] = ()
    desired: Policy | None = None
    """What the tags ask for, if they were read and are valid."""
    failure: Failure | None = None
    losses: tuple[Loss, ...] = ()
    """What the tags would take from its serving Nodes, whether or not the brake allows it."""
    braked: tuple[Loss, ...] = ()
    """The losses that wait for approval. They are not in the plans."""
    once_approved: tuple[Plan, ...] = ()
    """The plans as they were before the brake took anything out."""
    instance_labels: tuple[Change, ...] = ()
    """The labels that only the instance's own tags would give its serving Nodes."""
    withheld: tuple[Change, ...] = ()
    """Those of `instance_labels` that have no consent. They are in no plan, even once approved."""

    @property
    def key(self) -> str:
        """Return the key by which a snapshot knows the instance or host."""
        subject = self.subject
        return HOST_KEY + subject.name if isinstance(subject, Host) else subject.instance_id or ""

    def failed(self, failure: Failure) -> "Decision":
        """Return the decision that is left when a fault stops this one from being carried out."""
        return replace(self, reason=failure.reason, why=failure.message, plans=(), failure=failure)

    def outcome(self, *, dry_run: bool = False, earlier: Sequence[Plan] = ()) -> Outcome:
        """Say how it ends once its plans are written. `earlier` is what the same run has already written."""
        plans = (*earlier, *self.plans)
        reason = Reason.LABELED if plans and self.reason is Reason.UP_TO_DATE else self.reason

        sentences = [self.why] if self.why else []
        changes = [change for plan in plans for change in plan.changes]
        if changes and reason is Reason.NEEDS_EVICTION:
            sentences.insert(0, list_changes(changes, dry_run=dry_run))
        elif changes and reason is not Reason.IDENTITY_MISMATCH:
            sentences.append(list_changes(changes, dry_run=dry_run))

        node = self.nodes[0] if self.nodes else None
        if node is None and earlier and self.failure:
            node = earlier[-1].node
        warnings = list(self.desired.warnings) if self.desired else []
        warnings += [plan.warning for plan in earlier if plan.warning]
        return Outcome(
            self.subject.instance_id,
            reason,
            " ".join(sentences) or "The Node has what its tags ask for.",
            node=node.name if node else None,
            group=self.subject.group_name,
            plans=plans,
            warnings=tuple(warnings),
            tagged=self.desired.tagged if self.desired else True,
            failure=self.failure,
        )


def list_changes(changes: Sequence[Change], *, dry_run: bool = False) -> str:
    listed = printable("; ".join(map(str, changes)), 50_000)
    return f"{'Dry run, would' if dry_run else 'Changes'}: {listed}."


def releases(reason: Reason, settings: Settings) -> bool:
    """Say whether the hook of an instance with this reason is completed."""
    return reason is not Reason.INSTANCE_GONE and (reason.continues or settings.dry_run)
