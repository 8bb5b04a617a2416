"""An enrolment as part of a CloudFormation template."""

from node_labeler_cli.groups import calls
from node_labeler_cli.groups.edit import GroupEdit
from node_labeler_cli.options import Where
from node_labeler_cli.render.quoting import commented, to_yaml
from node_labeler_cli.render.snippets.aws_cli import by_hand
from node_labeler_cli.session.groups import GroupDetails


def snippet(edit: GroupEdit, where: Where) -> str:
    if edit.group.node_group:
        return _managed_group(edit, where)
    return _self_managed_group(edit)


def _managed_group(edit: GroupEdit, where: Where) -> str:
    why = "CloudFormation cannot tag the group that EKS makes for a node group."
    tagging = calls.write_tags(edit)
    if edit.hook is None:
        return by_hand(f"{why} Run this instead:", tagging, where)
    resource = {
        "Type": "AWS::AutoScaling::LifecycleHook",
        "Properties": {"AutoScalingGroupName": edit.group.name, **calls.hook_fields(edit.hook)},
    }
    template = {"Resources": {"NodeLabelerHook": resource}}
    return by_hand(f"{why} Run this first:", tagging, where) + to_yaml(template)


def _self_managed_group(edit: GroupEdit) -> str:
    tags = []
    for key, value in edit.tags.items():
        tags.append({"Key": key, "Value": value, "PropagateAtLaunch": key in edit.propagated})
    additions: dict[str, object] = {"Tags": tags}
    if edit.hook:
        additions["LifecycleHookSpecificationList"] = [calls.hook_fields(edit.hook)]

    logical_id = edit.group.tags.get("aws:cloudformation:logical-id", "NodeGroup")
    resource = {
        "Type": "AWS::AutoScaling::AutoScalingGroup",
        "Properties": additions | _required_properties(edit.group),
    }
    template = {
        "Resources": {logical_id: resource},
        "Parameters": {"LaunchTemplate": {"Type": "String"}, "LaunchTemplateVersion": {"Type": "String"}},
    }
    advice = f"Add {' and '.join(additions)} to the group in your template. Leave the rest as you have it."
    return commented(advice) + to_yaml(template)


def _required_properties(group: GroupDetails) -> dict[str, object]:
    """Return what else the resource needs, so that the snippet is a valid template."""
    properties: dict[str, object] = {
        "MinSize": str(group.raw["MinSize"]),
        "MaxSize": str(group.raw["MaxSize"]),
    }
    subnets = group.raw.get("VPCZoneIdentifier")
    if subnets:
        properties["VPCZoneIdentifier"] = subnets.split(",")
    else:
        properties["AvailabilityZones"] = group.raw["AvailabilityZones"]
    properties["LaunchTemplate"] = {
        "LaunchTemplateId": {"Ref": "LaunchTemplate"},
        "Version": {"Ref": "LaunchTemplateVersion"},
    }
    return properties
