"""Plain values for tests of the pure decisions."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from node_labeler.model import Group, Instance, Node
from node_labeler.settings import Settings
from node_labeler.tags.policy import read_policy

NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)
SETTINGS = Settings("prod", "node-labeler-prod")
INSTANCE = Instance(
    "i-0bbb",
    NOW - timedelta(hours=1),
    dns_name="ip-10-0-1-5.ec2.internal",
    address="10.0.1.5",
    vpc_id="vpc-1",
)
NODE = Node(INSTANCE.dns_name, NOW - timedelta(seconds=10), provider_id="aws:///us-east-1a/i-0bbb")


def policy(group_tags=None, instance_tags=None, instance=INSTANCE, **settings):
    group = None if group_tags is None else Group("gpu", group_tags)
    return read_policy(replace(instance, tags=instance_tags or {}), group, replace(SETTINGS, **settings))


def wished(*args, **kwargs):
    return {str(wish.entry) for wish in policy(*args, **kwargs).wishes.values()}


def patched(plan):
    """The Node after the plan's merge patch."""
    labels = {key: value for key, value in {**plan.node.labels, **plan.labels}.items() if value is not None}
    annotations = {k: v for k, v in {**plan.node.annotations, **plan.annotations}.items() if v is not None}
    return replace(
        plan.node,
        labels=labels,
        annotations=annotations,
        taints=plan.node.taints if plan.taints is None else plan.taints,
    )
