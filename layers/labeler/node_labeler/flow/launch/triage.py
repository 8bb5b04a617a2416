"""What launch does with an instance that it has just read: read it again, wait for its Node, or finish.

EC2 announces every instance in the region, and waiting costs Lambda time. So an instance that only EC2
announced is waited for only if it may join this cluster, and no lifecycle event's invocation waits for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from node_labeler.decide.assess import GONE, decide, decide_unread
from node_labeler.decide.consent import NO_CONSENT
from node_labeler.decide.decision import Decision
from node_labeler.decide.snapshot import Snapshot
from node_labeler.decide.standing import NO_EVIDENCE
from node_labeler.decide.subject import NAME_LAG, TAG_LAG, Subject, Unread, age_when_read, missing_data
from node_labeler.model import Launch
from node_labeler.reasons import Reason
from node_labeler.settings import Settings
from node_labeler.tags.clusters import names_only_other_clusters, names_this_cluster
from node_labeler.tags.facts import Facts
from node_labeler.tags.keys import is_ours
from node_labeler.tags.rules import names_pool

UNKNOWN_TO_EC2 = "EC2 does not know the instance; it has been terminated."
NO_SIGN = (
    "No node-labeler: tag is meant for the instance, and no tag puts it in this cluster. If it joins, a "
    "sweep labels it."
)


class Next(Enum):
    READ_AGAIN = auto()
    """AWS answered, and will probably show more of the instance in a moment."""
    WAIT_FOR_NODE = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Patience:
    """What the invocation still has time to wait for."""

    for_data: bool
    for_first_tags: bool


def triage(
    launches: Sequence[Launch],
    snapshot: Snapshot,
    settings: Settings,
    now: datetime,
    patience: Patience,
    *,
    is_expected: bool,
) -> Next | Decision:
    """Say what to do about the one instance of these events. A decision ends the work on it.

    An instance is expected if it waits on our hook, or if an earlier read showed that it may join.
    """
    subject = snapshot.subject(launches[0].instance_id)
    if isinstance(subject, Unread):
        return _triage_unread(subject, launches, now, patience, is_expected=is_expected)

    if not is_expected:
        if dismissed := dismiss(subject, snapshot, settings):
            return dismissed
        if patience.for_first_tags and not subject.instance.tags and age_when_read(subject) < TAG_LAG:
            return Next.READ_AGAIN
        if not (subject.group_unread or subject.failure or _may_join(subject, settings)):
            return Decision(subject, Reason.NO_TAGS, NO_SIGN)

    if can_be_labelled(subject) and (is_expected or _may_join(subject, settings)):
        # A wrong tag or an unread source is no reason to stop, since the Node still needs its taints.
        return Next.WAIT_FOR_NODE
    if patience.for_data and _is_lagging(subject):
        return Next.READ_AGAIN
    return decide(subject, snapshot.rule, settings, now, consent=NO_CONSENT, evidence=NO_EVIDENCE)


def dismiss(subject: Subject, snapshot: Snapshot, settings: Settings) -> Decision | None:
    """End the work on an instance that only EC2 announced, if what has been read so far rules it out."""
    instance, vpc_id = subject.instance, snapshot.rule.vpc_id
    if instance.gone:
        return Decision(subject, Reason.INSTANCE_GONE, GONE)
    if instance.stopped:
        return Decision(subject, Reason.IGNORED, f"The instance is {instance.state}.")
    if instance.vpc_id and instance.vpc_id != vpc_id:
        return Decision(subject, Reason.IGNORED, f"The instance is not in {vpc_id}.")
    if instance.group_name in snapshot.hooks:
        why = "The instance's group has our hook, whose own event labels it."
        return Decision(subject, Reason.IGNORED, why)
    if names_only_other_clusters(_own_tags(subject), settings):
        return Decision(subject, Reason.IGNORED, "The instance's tags put it in another cluster.")
    return None


def can_be_labelled(subject: Subject) -> bool:
    """Say whether enough has been read to write the instance's Node, once there is one."""
    if subject.instance.gone or subject.in_pool or missing_data(subject):
        return False
    return subject.failure is None or subject.partly_read


def _triage_unread(
    subject: Unread, launches: Sequence[Launch], now: datetime, patience: Patience, *, is_expected: bool
) -> Next | Decision:
    if subject.failure:
        return decide_unread(subject)
    is_old_news = any(launch.time and now - launch.time > TAG_LAG for launch in launches)
    if patience.for_data and (is_expected or not is_old_news):
        return Next.READ_AGAIN
    if is_old_news:
        return Decision(subject, Reason.INSTANCE_GONE, UNKNOWN_TO_EC2)
    return decide_unread(subject)


def _is_lagging(subject: Subject) -> bool:
    if subject.failure and not subject.partly_read:
        return False
    return missing_data(subject) is not None and age_when_read(subject) < NAME_LAG


def _may_join(subject: Subject, settings: Settings) -> bool:
    tags = _own_tags(subject)
    if any(map(is_ours, tags)) or names_this_cluster(tags, settings):
        return True
    pool_tags = subject.group.tags if subject.group else subject.instance.tags
    return names_pool(subject.cluster_tags or {}, Facts.of_pool(subject.group_name or "", pool_tags))


def _own_tags(subject: Subject) -> dict[str, str]:
    """Return the tags of the instance and its group."""
    group_tags = subject.group.tags if subject.group else {}
    return {**subject.instance.tags, **group_tags}
