"""What has been read about one instance or host, and how far it can be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from node_labeler.decide.ownership import holdings
from node_labeler.decide.plan import Plan
from node_labeler.model import Group, Instance, Node, NodeGroup
from node_labeler.reasons import Failure
from node_labeler.tags.facts import pool_facts
from node_labeler.tags.resolver import Inherited

TAG_LAG = timedelta(minutes=2)
"""For this long after an instance's creation, EC2 may still leave its tags out."""
NAME_LAG = timedelta(minutes=10)
"""For this long, EC2 may still leave out an instance's private DNS name.

After that, no more data will appear.
"""
FRESH = timedelta(seconds=10)
"""Tags that were read before a Node appeared are trusted for this long."""
HOST_KEY = "host/"
"""The key of a host is this prefix and its Node's name. The key of an instance is its id."""


@dataclass(frozen=True, slots=True)
class Subject:
    """All that has been read about one instance."""

    instance: Instance
    read_at: datetime
    """When the oldest of its tags were read."""
    group: Group | None = None
    claims: tuple[Node, ...] = ()
    """The Nodes that claim to be the instance."""
    in_pool: bool = False
    group_unread: bool = False
    """Whether the instance is said to be in a group that Auto Scaling did not return."""
    seen_before_tags: tuple[Node, ...] = ()
    """The claims as they stood before the tags were read."""
    cluster_tags: Mapping[str, str] | None = None
    """The cluster's tags, or None if this run does not read them."""
    node_group: NodeGroup | None = None
    failure: Failure | None = None
    """The failed read of its group, pool, node group or cluster, if there was one."""
    partly_read: bool = False
    """Whether that failure is only the node group's or the cluster's, so that the other tags can be used."""
    on_hook: bool = False
    """Whether it is thought to wait on our hook."""

    @property
    def instance_id(self) -> str:
        return self.instance.id

    @property
    def group_name(self) -> str | None:
        return self.group.name if self.group else None

    @property
    def inherited(self) -> Inherited:
        return Inherited(group=self.group, node_group=self.node_group, cluster_tags=self.cluster_tags)

    @property
    def pool(self) -> str:
        """Name the instances that are alike, and so probably meet the same faults."""
        return self.group_name or pool_facts("", self.instance.tags)["pool"]


@dataclass(frozen=True, slots=True)
class Host:
    """A Node that has no instance, with the cluster's tags."""

    name: str
    cluster_tags: Mapping[str, str]
    claims: tuple[Node, ...]
    """This holds the Node itself, or nothing if the Node has been deleted."""
    read_at: datetime
    seen_before_tags: tuple[Node, ...]
    instance_id = group_name = failure = None
    on_hook = False


@dataclass(frozen=True, slots=True)
class Unread:
    """A read that returned nothing to decide on. It names no instance if the read was for the whole sweep."""

    failure: Failure | None
    """None if the call worked, but EC2 does not show the instance."""
    instance_id: str | None = None
    group_name: str | None = None
    claims = ()
    on_hook = False


def age_when_read(subject: Subject) -> timedelta:
    """Return the instance's age at the time of the read.

    Its present age is no guide, since the data that was read does not become more complete with time.
    """
    return subject.read_at - subject.instance.created


def missing_data(subject: Subject) -> str | None:
    """Name what AWS does not yet show of a new instance.

    A decision made without that data could wrongly remove a key or release the instance.
    """
    instance = subject.instance
    if instance.gone:
        return None
    if not instance.dns_name and age_when_read(subject) < NAME_LAG:
        return "its private DNS name"
    if subject.group_unread:
        return "its Auto Scaling group"
    if subject.group and not instance.group_name:
        return f"the tag that puts it in the group {subject.group.name}"
    return None


def has_fresh_tags(subject: Subject | Host, nodes: Sequence[Node], now: datetime) -> bool:
    """Say whether the tags are recent enough to lift a gate, edit a labelled Node or complete a hook.

    Older tags may have been edited while the Node booted.
    """
    return now - subject.read_at <= FRESH or was_read_after(subject, nodes)


def was_read_after(subject: Subject | Host, nodes: Sequence[Node]) -> bool:
    """Say whether these Nodes had all been seen before the tags were read."""
    seen = {node.uid for node in subject.seen_before_tags}
    return all(node.uid in seen for node in nodes)


def may_undo_newer_work(subject: Subject | Host, plans: Sequence[Plan]) -> bool:
    """Say whether another run, whose tags may be newer, wrote one of these Nodes after we read ours."""
    seen = {node.name: node for node in subject.seen_before_tags}
    for plan in plans:
        before = seen.get(plan.node.name)
        if before is plan.node:
            continue
        held_before = holdings(before) if before else frozenset()
        if holdings(plan.node) != held_before:
            return True
    return False
