"""The decision about one instance, from all that has been read of it."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from node_labeler.identity import IdentityRule, Match
from node_labeler.model import Group, Instance, Node
from node_labeler.plan import Change, Plan, make_plan, strip_labels
from node_labeler.reasons import Failure, Reason
from node_labeler.settings import Settings
from node_labeler.tags.policy import Policy, read_policy

TAG_LAG = timedelta(minutes=2)
"""How long after an instance's creation EC2 may still leave its tags out."""
NAME_LAG = timedelta(minutes=10)
"""The same for its private DNS name. After this, no more is going to show."""

IN_POOL = "The instance is in a warm pool. It is labelled when it leaves."
NO_TAGS = "No node-labeler: tag applies to the instance."
NOT_SHOWN = "EC2 does not show the instance yet. The next sweep reads it again."


@dataclass(frozen=True, slots=True)
class Subject:
    instance: Instance
    group: Group | None = None
    claims: tuple[Node, ...] = ()
    in_pool: bool = False
    group_unread: bool = False
    """It is said to be in a group that Auto Scaling did not return."""


@dataclass(frozen=True, slots=True)
class Outcome:
    instance: str | None
    reason: Reason
    message: str
    node: str | None = None
    group: str | None = None
    plans: tuple[Plan, ...] = ()
    warnings: tuple[str, ...] = ()
    hook: str | None = None
    """What became of the hook: continued, held or waiting. None if the instance was not on it."""
    tagged: bool = True
    """False where the instance and its group are known to have no tag of ours."""

    @classmethod
    def of(cls, failure: Failure, instance: str | None = None, group: str | None = None) -> "Outcome":
        return cls(instance, failure.reason, failure.message, group=group)

    @property
    def changes(self) -> list[Change]:
        return [change for plan in self.plans for change in plan.changes]


def missing_data(subject: Subject, now: datetime) -> str | None:
    """What AWS has yet to show of a new instance. A decision made without it could remove or release."""
    instance = subject.instance
    if instance.gone:
        return None
    if not instance.dns_name and now - instance.created < NAME_LAG:
        return "its private DNS name"
    if subject.group_unread:
        return "its Auto Scaling group"
    if subject.group and not instance.group_name:
        return f"the tag that puts it in the group {subject.group.name}"
    return None


def assess(
    subject: Subject, rule: IdentityRule, settings: Settings, now: datetime, *, evict: bool = False
) -> Outcome:
    instance = subject.instance
    match = rule.match(instance, subject.claims)
    base = Outcome(
        instance.id,
        Reason.INSTANCE_GONE,
        "The instance has been terminated.",
        node=match.nodes[0].name if match.nodes else None,
        group=subject.group.name if subject.group else None,
    )
    if instance.gone:
        return base

    # Whatever else is wrong, a liar is stripped: it must not be able to shelter behind another fault.
    base = replace(base, plans=tuple(plan for plan in map(strip_labels, match.liars) if plan.writes))
    if subject.in_pool:
        return replace(base, reason=Reason.WARM_POOL, message=IN_POOL)
    if missing := missing_data(subject, now):
        message = f"AWS does not show {missing}. The next sweep reads the instance again."
        return replace(base, reason=Reason.AWS_ERROR, message=message)
    try:
        policy = read_policy(instance, subject.group, settings)
    except Failure as failure:
        return replace(base, reason=failure.reason, message=failure.message)

    base = replace(base, warnings=policy.warnings, tagged=policy.tagged)
    if not match.nodes:
        return _no_node(base, match, rule.names(instance))
    trusted = policy.tagged or now - instance.created >= TAG_LAG
    if not trusted and not instance.tags:
        # No tags at all on a new instance is more likely lag than a wish to remove everything.
        return replace(base, reason=Reason.NO_TAGS, message=NO_TAGS)
    plans = [make_plan(node, policy, now, lift_gate=trusted, evict=evict) for node in match.nodes]
    return _planned(base, policy, plans, settings)


def _no_node(base: Outcome, match: Match, names: list[str]) -> Outcome:
    if match.objections:
        return replace(base, reason=Reason.IDENTITY_MISMATCH, message=" ".join(match.objections))
    message = (
        f"No Node named {' or '.join(names)} has registered. If none does, read the kubelet's log: "
        "a role label among its flags makes it exit."
    )
    return replace(base, reason=Reason.NODE_NOT_FOUND, message=message)


def _planned(base: Outcome, policy: Policy, plans: list[Plan], settings: Settings) -> Outcome:
    writes = [plan for plan in plans if plan.writes]
    said = []
    if changes := [str(change) for plan in writes for change in plan.changes]:
        said.append(f"{'Dry run, would' if settings.dry_run else 'Changes'}: {'; '.join(changes)}.")
    if deferred := [str(taint) for plan in plans for taint in plan.deferred]:
        reason = Reason.NEEDS_EVICTION
        said.append(
            f"{', '.join(deferred)} could evict running pods, so NoSchedule stands in. "
            "To go ahead, run node-labeler apply --evict."
        )
    elif not policy.tagged:
        reason = Reason.NO_TAGS
        said.insert(0, NO_TAGS)
    else:
        reason = Reason.LABELED if writes else Reason.UP_TO_DATE
    message = " ".join(said) or "The Node has what its tags ask for."
    return replace(base, reason=reason, message=message, plans=(*base.plans, *writes))
