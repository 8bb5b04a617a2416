"""Plain values for tests of the pure decisions."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from node_labeler.decide.planner import make_plan
from node_labeler.decide.standing import NO_EVIDENCE, standing_of
from node_labeler.model import Group, Instance, Node
from node_labeler.settings import Settings
from node_labeler.tags.resolver import Inherited, read_policy

NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)
SETTINGS = Settings("prod", "node-labeler-prod")
INSTANCE = Instance(
    "i-0bbb",
    NOW - timedelta(hours=1),
    NOW - timedelta(hours=1),
    dns_name="ip-10-0-1-5.ec2.internal",
    address="10.0.1.5",
    vpc_id="vpc-1",
)
NODE = Node(INSTANCE.dns_name, NOW - timedelta(seconds=10), provider_id="aws:///us-east-1a/i-0bbb")


def policy(group_tags=None, instance_tags=None, instance=INSTANCE, **settings):
    group = None if group_tags is None else Group("gpu", group_tags)
    instance, settings = replace(instance, tags=instance_tags or {}), replace(SETTINGS, **settings)
    inherited = Inherited(group=group, node_group=None, cluster_tags=None)
    return read_policy(instance, inherited, settings, NOW.date()).checked()


def plan_for(node, wanted, evict=False):
    """The whole plan for a Node that registered as its instance started, before the brake."""
    standing = standing_of(node, NOW, NO_EVIDENCE, instance_created=node.created, evict=evict)
    return make_plan(node, wanted, standing, lift_gate=True)


def wished(*args, **kwargs):
    return {str(wish.entry) for wish in policy(*args, **kwargs).wishes.values()}


def merged(old, edits):
    """As in a merge patch, a value of None removes its key."""
    return {key: value for key, value in {**old, **edits}.items() if value is not None}


def patched(plan):
    """The Node after the plan's merge patch."""
    return replace(
        plan.node,
        labels=merged(plan.node.labels, plan.labels),
        annotations=merged(plan.node.annotations, plan.annotations),
        taints=plan.node.taints if plan.taints is None else plan.taints,
    )
