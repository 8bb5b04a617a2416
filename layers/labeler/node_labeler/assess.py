"""The decision about one instance, from all that has been read of it.

A `Subject` is what was read, and `Unread` stands in for it when a read failed. `decide` turns either into a
`Decision`. Once that has been carried out, an `Outcome` says how it ended.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from node_labeler.identity import IdentityRule, Match
from node_labeler.losses import Loss, hold_back, losses_in
from node_labeler.markers import PAUSE, holdings, is_gated, is_paused, owner_of
from node_labeler.model import Group, Instance, Node
from node_labeler.plan import Change, Plan, is_up_to_date, make_plan, strip_labels
from node_labeler.reasons import Failure, HookState, Reason
from node_labeler.settings import Settings
from node_labeler.tags.policy import Policy, read_policy

TAG_LAG = timedelta(minutes=2)
"""For this long after an instance's creation, EC2 may still leave its tags out."""
NAME_LAG = timedelta(minutes=10)
"""For this long, EC2 may still leave out its private DNS name. After that, nothing more will show."""
FRESH = timedelta(seconds=10)
"""Tags that were read before a Node appeared are trusted for this long."""

IN_POOL = "The instance is in a warm pool. It is labelled when it leaves."
NO_TAGS = "No node-labeler: tag applies to the instance."
NOT_SHOWN = "EC2 does not show the instance yet. The next sweep reads it again."


@dataclass(frozen=True, slots=True)
class Subject:
    """All that has been read about one instance."""

    instance: Instance
    group: Group | None = None
    claims: tuple[Node, ...] = ()
    """The Nodes that claim to be the instance."""
    in_pool: bool = False
    group_unread: bool = False
    """It is said to be in a group that Auto Scaling did not return."""
    read_at: datetime | None = None
    """When the tags were read. None means just now."""
    seen_before_tags: tuple[Node, ...] = ()
    """The claims as they stood before the tags were read."""


@dataclass(frozen=True, slots=True)
class Unread:
    """A read that gave nothing to decide on. It has no instance if it failed for the whole sweep."""

    failure: Failure | None
    """None if the call worked, but EC2 does not show the instance."""
    instance_id: str | None = None
    group: str | None = None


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
    """False where the instance and its group are known to have no tag of ours."""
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

    found: Subject | Unread
    reason: Reason
    why: str = ""
    """What the message says besides listing the changes."""
    nodes: tuple[Node, ...] = ()
    """The Nodes that are the instance, newest first."""
    plans: tuple[Plan, ...] = ()
    desired: Policy | None = None
    """What the tags ask for, if they were read and are valid."""
    failure: Failure | None = None
    held: tuple[Loss, ...] = ()
    """The losses that wait for approval. They are not in the plans."""

    @property
    def instance_id(self) -> str | None:
        return self.found.instance.id if isinstance(self.found, Subject) else self.found.instance_id

    @property
    def group(self) -> str | None:
        if isinstance(self.found, Unread):
            return self.found.group
        return self.found.group.name if self.found.group else None

    @property
    def claims(self) -> tuple[Node, ...]:
        return self.found.claims if isinstance(self.found, Subject) else ()

    def failed(self, failure: Failure) -> "Decision":
        """Return the decision that is left when a fault stops this one from being carried out."""
        return replace(self, reason=failure.reason, why=failure.message, plans=(), failure=failure)

    def outcome(self, *, dry_run: bool = False, earlier: Sequence[Plan] = ()) -> Outcome:
        """Say how it ends once its plans are written. `earlier` is what the same run has already written."""
        plans = (*earlier, *self.plans)
        reason = Reason.LABELED if plans and self.reason is Reason.UP_TO_DATE else self.reason
        said = [self.why]
        if (reason.continues or self.held) and (
            changes := [str(change) for plan in plans for change in plan.changes]
        ):
            listed = f"{'Dry run, would' if dry_run else 'Changes'}: {'; '.join(changes)}."
            said.insert(0 if reason is Reason.NEEDS_EVICTION else 1, listed)
        return Outcome(
            self.instance_id,
            reason,
            " ".join(filter(None, said)) or "The Node has what its tags ask for.",
            node=self.nodes[0].name if self.nodes else None,
            group=self.group,
            plans=plans,
            warnings=self.desired.warnings if self.desired else (),
            tagged=self.desired.tagged if self.desired else True,
            failure=self.failure,
        )


def decide(
    found: Subject | Unread, rule: IdentityRule, settings: Settings, now: datetime, *, evict: bool = False
) -> Decision:
    """Decide what the instance's Node needs.

    `evict` is consent to NoExecute on a Node that may be serving.
    """
    if isinstance(found, Unread):
        return decide_unread(found)
    instance = found.instance
    match = rule.match(instance, found.claims)
    base = Decision(found, Reason.INSTANCE_GONE, "The instance has been terminated.", match.nodes)
    if instance.gone:
        return base

    # Whatever else is wrong, a liar is stripped: it must not be able to shelter behind another fault.
    strips = [strip_labels(node) for node in match.liars if not is_paused(node)]
    base = replace(base, plans=tuple(plan for plan in strips if plan.writes))
    if found.in_pool:
        return replace(base, reason=Reason.WARM_POOL, why=IN_POOL)
    if missing := missing_data(found, now):
        why = f"AWS does not show {missing}. The next sweep reads the instance again."
        return replace(base, reason=Reason.AWS_ERROR, why=why)
    try:
        desired = read_policy(instance, found.group, settings)
    except Failure as failure:
        return replace(base, reason=failure.reason, why=failure.message)

    base = replace(base, desired=desired)
    if not match.nodes:
        return _no_node(base, match, rule.names(instance))
    trusted = desired.tagged or age_when_read(found, now) >= TAG_LAG
    if not trusted and not instance.tags:
        # No tags at all on a new instance is more likely lag than a wish to remove everything.
        return replace(base, reason=Reason.NO_TAGS, why=NO_TAGS)
    plans = [
        make_plan(node, desired, now, lift_gate=trusted, evict=evict, launched=instance.created)
        for node in match.nodes
        if not is_up_to_date(node, desired)
    ]
    decision = _planned(base, desired, [plan for plan in plans if not is_paused(plan.node)])
    if paused := [
        plan.node.name for plan in plans if is_paused(plan.node) and (plan.writes or plan.deferred)
    ]:
        why = (
            "The Node is paused, and differs from its tags. To resume, run `kubectl label node "
            f"{paused[0]} {PAUSE}-`."
        )
        decision = replace(decision, reason=Reason.PAUSED, why=why)
    return _guard_against_typos(decision, desired, settings) if desired.typos else decision


def decide_unread(found: Unread) -> Decision:
    if found.failure is None:
        return Decision(found, Reason.AWS_ERROR, NOT_SHOWN)
    return Decision(found, found.failure.reason).failed(found.failure)


def assess(
    subject: Subject, rule: IdentityRule, settings: Settings, now: datetime, *, evict: bool = False
) -> Outcome:
    """Say how the work on the instance would end, without doing it."""
    return decide(subject, rule, settings, now, evict=evict).outcome(dry_run=settings.dry_run)


def age_when_read(subject: Subject, now: datetime) -> timedelta:
    """Time that has passed since the read does not make its data any more complete."""
    return (subject.read_at or now) - subject.instance.created


def missing_data(subject: Subject, now: datetime) -> str | None:
    """What AWS has yet to show of a new instance. A decision made without it could remove or release."""
    instance = subject.instance
    if instance.gone:
        return None
    if not instance.dns_name and age_when_read(subject, now) < NAME_LAG:
        return "its private DNS name"
    if subject.group_unread:
        return "its Auto Scaling group"
    if subject.group and not instance.group_name:
        return f"the tag that puts it in the group {subject.group.name}"
    return None


def has_fresh_tags(subject: Subject, nodes: Sequence[Node], now: datetime) -> bool:
    """Whether the tags may lift a gate or complete a hook.

    They may have been edited while the Node booted.
    """
    seen = {node.uid for node in subject.seen_before_tags}
    return now - (subject.read_at or now) <= FRESH or all(node.uid in seen for node in nodes)


def may_undo_newer_work(subject: Subject, plans: Sequence[Plan]) -> bool:
    """Whether another run has written one of these Nodes since our tags were read. Its tags may be newer."""
    seen = {node.name: node for node in subject.seen_before_tags}
    return any(
        before is not plan.node and holdings(plan.node) != (holdings(before) if before else frozenset())
        for plan in plans
        for before in [seen.get(plan.node.name)]
    )


def _no_node(base: Decision, match: Match, names: list[str]) -> Decision:
    if match.objections:
        return replace(base, reason=Reason.IDENTITY_MISMATCH, why=" ".join(match.objections))
    why = (
        f"No Node named {' or '.join(names)} has registered. If none does, read the kubelet's log: "
        "a role label among its flags makes it exit."
    )
    return replace(base, reason=Reason.NODE_NOT_FOUND, why=why)


def _guard_against_typos(decision: Decision, desired: Policy, settings: Settings) -> Decision:
    """A key of ours that would go, while a tag's key is misspelled, has probably lost its tag to the typo."""

    def lost_its_tag(loss: Loss) -> bool:
        owner, wish = owner_of(loss.node, loss.entry.slot), desired.wishes.get(loss.entry.slot)
        return owner is not None and (wish is None or wish.owner != owner)

    plans, names = [], set()
    for plan in decision.plans:
        lost = (
            list(filter(lost_its_tag, losses_in(plan, desired, settings)))
            if plan.node in decision.nodes
            else []
        )
        names |= {loss.name for loss in lost}
        if not lost:
            plans.append(plan)
        elif all(loss.forgeable for loss in lost) and not is_gated(plan.node):
            plans.append(hold_back(plan, lost))
    if not names:
        return decision
    why = (
        f"{' '.join(desired.typos)} The Node would lose the {', '.join(sorted(names))}, so correct or "
        "delete that tag."
    )
    return replace(decision, reason=Reason.INVALID_TAGS, why=why, plans=tuple(p for p in plans if p.writes))


def _planned(base: Decision, desired: Policy, plans: list[Plan]) -> Decision:
    writes = [plan for plan in plans if plan.writes]
    if deferred := [str(taint) for plan in plans for taint in plan.deferred]:
        reason = Reason.NEEDS_EVICTION
        why = (
            f"{', '.join(deferred)} could evict running pods, so NoSchedule stands in. "
            "To go ahead, run node-labeler apply --evict."
        )
    elif not desired.tagged:
        reason, why = Reason.NO_TAGS, NO_TAGS
    else:
        reason, why = Reason.LABELED if writes else Reason.UP_TO_DATE, ""
    return replace(base, reason=reason, why=why, plans=(*base.plans, *writes))
