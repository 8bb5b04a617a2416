"""What launch does with an instance that it has just read: read it again, wait for its Node, or finish."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from node_labeler.decide.assess import NO_TAGS, decide
from node_labeler.decide.decision import Decision
from node_labeler.decide.identity import IdentityRule
from node_labeler.decide.subject import NAME_LAG, TAG_LAG, Subject, Unread, age_when_read, missing_data
from node_labeler.model import Launch
from node_labeler.reasons import Reason
from node_labeler.settings import Settings
from node_labeler.tags.clusters import clusters_named_by

NO_NODE_YET = frozenset({Reason.NODE_NOT_FOUND, Reason.IDENTITY_MISMATCH})
WORTH_WAITING = NO_NODE_YET | {Reason.NODE_NOT_READY}
"""With these reasons, launch goes on watching the Node."""


def is_lagging(subject: Subject | Unread, now: datetime) -> bool:
    """Say whether AWS answered, and will probably show more of the instance if it is asked again."""
    if isinstance(subject, Unread):
        return subject.failure is None
    return not subject.failure and bool(missing_data(subject, now)) and age_when_read(subject, now) < NAME_LAG


def decide_without_node(
    launches: Sequence[Launch],
    subject: Subject | Unread,
    rule: IdentityRule,
    settings: Settings,
    now: datetime,
) -> Decision | None:
    """Decide about an instance if no Node could change the decision. None means wait for the Node."""
    decision = decide(subject, rule, settings, now)
    if isinstance(subject, Unread):
        if not subject.failure and any(each.time and now - each.time > TAG_LAG for each in launches):
            return Decision(
                subject, Reason.INSTANCE_GONE, "EC2 does not know the instance; it has been terminated."
            )
        return decision
    if decision.reason not in NO_NODE_YET:
        return decision
    if any(launch.action for launch in launches):
        return None
    # EC2 announces every instance in the region, and most of them are not in this cluster.
    if decision.desired and not decision.desired.tagged:
        return replace(decision, reason=Reason.NO_TAGS, why=NO_TAGS)
    tags = {**subject.instance.tags, **(subject.group.tags if subject.group else {})}
    if (
        decision.desired
        and decision.desired.only_cluster
        and settings.cluster_name not in clusters_named_by(tags)
    ):
        why = (
            "Only the cluster's tags apply, and no tag puts the instance in this cluster. If it joins, a "
            "sweep labels it."
        )
        return replace(decision, reason=Reason.NO_TAGS, why=why)
    if subject.instance.vpc_id != rule.vpc_id:
        return replace(decision, reason=Reason.IGNORED, why=f"The instance is not in {rule.vpc_id}.")
    return None


def pool_to_read(
    launches: Sequence[Launch],
    subject: Subject | Unread,
    rule: IdentityRule,
    settings: Settings,
    now: datetime,
) -> str | None:
    """Name the group whose warm pool must be read because it may hold the instance.

    No read is needed for a lifecycle event, which says whether the instance is in the pool.
    """
    if isinstance(subject, Unread) or not (subject.group and subject.group.has_warm_pool):
        return None
    if any(launch.action for launch in launches) or decide_without_node(
        launches, subject, rule, settings, now
    ):
        return None
    return subject.group.name
