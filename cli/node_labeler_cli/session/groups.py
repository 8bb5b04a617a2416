"""Find a group by its own name or its pool's, and read the details that only the commands need."""

import base64
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from node_labeler.tags.clusters import EKS_CLUSTER_TAG, clusters_named_by
from node_labeler.tags.facts import NODE_GROUP_TAG, POOL_FACTS, pool_facts
from node_labeler_cli.errors import CannotRun, suggest
from node_labeler_cli.preview.live_pools import template_specifications
from node_labeler_cli.session.account import Account

_DESCRIBE = "autoscaling:DescribeAutoScalingGroups"


@dataclass(frozen=True)
class GroupDetails:
    """What only the commands need of a `Group`, such as its launch template and which tags propagate."""

    raw: Mapping[str, Any]
    """The group as Auto Scaling describes it."""
    node_group_tags: Mapping[str, str] = field(default_factory=dict)
    """A managed node group's own tags, which EKS does not copy to its Auto Scaling group."""

    @property
    def name(self) -> str:
        return str(self.raw["AutoScalingGroupName"])

    @property
    def tags(self) -> dict[str, str]:
        return {tag["Key"]: tag.get("Value", "") for tag in self.raw.get("Tags", [])}

    @property
    def node_group(self) -> str | None:
        return self.tags.get(NODE_GROUP_TAG)


def find_group(account: Account, name: str, cluster: str | None) -> GroupDetails:
    """Find a group by its own name, or else by its pool's."""
    group = _describe(account, name)
    if group is None or _is_elsewhere(group.tags, cluster):
        group = _by_pool(account, name, cluster) or group
    if group is None:
        raise _no_such_group(account, name, cluster)
    return with_node_group_tags(account, group)


def read_again(account: Account, name: str) -> GroupDetails:
    """Read a group that was found before. Its successor may have the same pool name, and will not do."""
    group = _describe(account, name)
    if group is None:
        raise CannotRun(f"The group {name} was deleted while this command ran. Run it again.")
    return group


def all_groups(account: Account, *, with_instances: bool = False) -> list[GroupDetails]:
    """List the region's groups, without their node groups' tags."""
    listed = account.collect(_DESCRIBE, "AutoScalingGroups", IncludeInstances=with_instances)
    return [GroupDetails(raw) for raw in listed]


def with_node_group_tags(account: Account, group: GroupDetails) -> GroupDetails:
    cluster = group.tags.get(EKS_CLUSTER_TAG)
    if not group.node_group or not cluster:
        return group
    reply = account.find("eks:DescribeNodegroup", clusterName=cluster, nodegroupName=group.node_group)
    if not reply:
        return group
    return GroupDetails(group.raw, reply["nodegroup"].get("tags", {}))


def short_name(tags: Mapping[str, str]) -> str | None:
    """Return what EKS or eksctl calls the group."""
    return tags.get(NODE_GROUP_TAG) or tags.get("alpha.eksctl.io/nodegroup-name")


def groups_of_pool(name: str, tags_by_group: Mapping[str, Mapping[str, str]]) -> list[str]:
    """Name the groups whose pool has this full name, or if there is none, this pool-name."""
    for fact in POOL_FACTS:
        found = [group for group, tags in tags_by_group.items() if pool_facts(group, tags)[fact] == name]
        if found:
            return sorted(found)
    return []


def _describe(account: Account, name: str) -> GroupDetails | None:
    if not name:
        return None
    found = account.collect(_DESCRIBE, "AutoScalingGroups", AutoScalingGroupNames=[name])
    return GroupDetails(found[0]) if found else None


def _is_elsewhere(tags: Mapping[str, str], cluster: str | None) -> bool:
    named = clusters_named_by(tags)
    return bool(cluster and named) and cluster not in named


def _by_pool(account: Account, name: str, cluster: str | None) -> GroupDetails | None:
    here = {group.name: group.tags for group in all_groups(account) if not _is_elsewhere(group.tags, cluster)}
    names = groups_of_pool(name, here)
    if not names and cluster:
        names = _groups_of_node_group(account, name, cluster)
    if len(names) > 1:
        fix = "Name one of those." if cluster else "Name one of those, or pass --cluster."
        raise CannotRun(f"{name} could be {' or '.join(names)}. {fix}")
    return _describe(account, names[0]) if names else None


def _groups_of_node_group(account: Account, name: str, cluster: str) -> list[str]:
    """Ask EKS, which knows of a node group before its Auto Scaling group has its tags."""
    if not re.fullmatch(r"[\w-]+", name):
        return []
    reply = account.find("eks:DescribeNodegroup", clusterName=cluster, nodegroupName=name)
    if not reply:
        return []
    node_group = reply["nodegroup"]
    groups = node_group.get("resources", {}).get("autoScalingGroups", [])
    if not groups:
        status = node_group.get("status")
        raise CannotRun(f"The node group {name} is {status}, and has no Auto Scaling group yet.")
    return [group["name"] for group in groups]


def _no_such_group(account: Account, name: str, cluster: str | None) -> CannotRun:
    known = set()
    for group in all_groups(account):
        known.add(group.name)
        if not _is_elsewhere(group.tags, cluster):
            known.update(pool_facts(group.name, group.tags).values())
    return CannotRun(
        f"There is no group {name} in {account.region}.{suggest(name, known)} Only plan and apply take a "
        "Karpenter NodePool's name, and only while it has a Node."
    )


def user_data(account: Account, group: GroupDetails) -> Iterator[tuple[str, bytes]]:
    """Yield the location and the content of each piece of user data that the group launches with."""
    for version in _launch_templates(account, group):
        place = f"launch template {version['LaunchTemplateName']}, version {version['VersionNumber']}"
        yield place, base64.b64decode(version["LaunchTemplateData"].get("UserData", ""))
    if name := group.raw.get("LaunchConfigurationName"):
        action = "autoscaling:DescribeLaunchConfigurations"
        for each in account.collect(action, "LaunchConfigurations", LaunchConfigurationNames=[name]):
            yield f"launch configuration {name}", base64.b64decode(each.get("UserData", ""))


def launch_tags(account: Account, group: GroupDetails) -> dict[str, str]:
    """Return the tags that the group's main launch template gives to each instance."""
    main = next(_launch_templates(account, group), {})
    tags = {}
    for specification in main.get("LaunchTemplateData", {}).get("TagSpecifications", []):
        if specification.get("ResourceType") == "instance":
            for tag in specification.get("Tags", []):
                tags[tag["Key"]] = tag.get("Value", "")
    return tags


def _launch_templates(account: Account, group: GroupDetails) -> Iterator[dict[str, Any]]:
    for spec in template_specifications(group.raw):
        key = "LaunchTemplateId" if "LaunchTemplateId" in spec else "LaunchTemplateName"
        versions = [spec.get("Version") or "$Default"]
        reply = account.find("ec2:DescribeLaunchTemplateVersions", Versions=versions, **{key: spec[key]})
        yield from reply["LaunchTemplateVersions"] if reply else []
