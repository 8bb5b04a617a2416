"""Find a group by either of its names, and read the details that only the commands need."""

import base64
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from node_labeler.tags.clusters import clusters_named_by
from node_labeler.tags.facts import NODE_GROUP_TAG
from node_labeler_cli.errors import CannotRun, suggest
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
    found = account.collect(_DESCRIBE, "AutoScalingGroups", AutoScalingGroupNames=[name]) if name else []
    if not found:
        found = [_by_node_group(account, name, cluster)]
    record = GroupDetails(found[0])
    if record.node_group and (owner := record.tags.get("eks:cluster-name")):
        reply = account.find("eks:DescribeNodegroup", clusterName=owner, nodegroupName=record.node_group)
        return GroupDetails(found[0], reply["nodegroup"].get("tags", {}) if reply else {})
    return record


def all_groups(account: Account) -> list[GroupDetails]:
    """List the region's groups, without their instances or their node groups' tags."""
    return [*map(GroupDetails, account.collect(_DESCRIBE, "AutoScalingGroups", IncludeInstances=False))]


def short_name(tags: Mapping[str, str]) -> str | None:
    """Return what EKS or eksctl calls the group."""
    return tags.get(NODE_GROUP_TAG) or tags.get("alpha.eksctl.io/nodegroup-name")


def _by_node_group(account: Account, name: str, cluster: str | None) -> Mapping[str, Any]:
    groups = all_groups(account)
    here = [each for each in groups if not cluster or cluster in clusters_named_by(each.tags)]
    names = [each.name for each in here if short_name(each.tags) == name]
    if not names and cluster and re.fullmatch(r"[\w-]+", name):
        reply = account.find("eks:DescribeNodegroup", clusterName=cluster, nodegroupName=name)
        found = reply["nodegroup"] if reply else {}
        names = [each["name"] for each in found.get("resources", {}).get("autoScalingGroups", [])]
        if found and not names:
            raise CannotRun(
                f"The node group {name} is {found.get('status')}, and has no Auto Scaling group yet."
            )
    if len(names) > 1:
        raise CannotRun(f"{name} could be {' or '.join(names)}. Name one of those, or pass --cluster.")
    if names and (found := account.collect(_DESCRIBE, "AutoScalingGroups", AutoScalingGroupNames=names)):
        return dict(found[0])
    known = {each.name for each in groups} | {short for each in here if (short := short_name(each.tags))}
    raise CannotRun(
        f"There is no group {name} in {account.region}.{suggest(name, known)} "
        "The name must be that of an Auto Scaling group or a node group, and not of a Karpenter NodePool."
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
    mixed = group.raw.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
    specs = [each.get("LaunchTemplateSpecification") for each in (mixed, *mixed.get("Overrides", []))]
    for spec in filter(None, [group.raw.get("LaunchTemplate"), *specs]):
        key = "LaunchTemplateId" if "LaunchTemplateId" in spec else "LaunchTemplateName"
        versions = [spec.get("Version") or "$Default"]
        reply = account.find("ec2:DescribeLaunchTemplateVersions", Versions=versions, **{key: spec[key]})
        yield from reply["LaunchTemplateVersions"] if reply else []
