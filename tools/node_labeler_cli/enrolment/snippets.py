"""An enrolment in the language of the tool that owns the group."""

import json
import re
from dataclasses import asdict

from node_labeler_cli.enrolment import steps
from node_labeler_cli.enrolment.edit import Edit
from node_labeler_cli.groups import short_name
from node_labeler_cli.options import Snippet, Where
from node_labeler_cli.quoting import commented, hcl, to_yaml


def render(edit: Edit, kind: Snippet, where: Where, cluster: str, region: str) -> str:
    if kind is Snippet.JSON:
        result = {
            "group": edit.group.name,
            "tags": edit.tags,
            "remove": edit.removed,
            "hook": asdict(edit.hook),
        }
        return json.dumps(result | {"warnings": edit.warnings}, indent=2) + "\n"
    if kind is Snippet.AWS_CLI:
        return "".join(step.command(where) for step in all_steps(edit))
    stale = commented(*(f"Remove the tag {key}." for key in edit.removed))
    if kind is Snippet.TERRAFORM:
        return stale + _terraform(edit)
    if kind is Snippet.CLOUDFORMATION:
        return stale + _cloudformation(edit, where)
    return stale + (_eksctl(edit, where, cluster, region) if kind is Snippet.EKSCTL else _capa(edit))


def all_steps(edit: Edit) -> list[steps.Step]:
    """Tags come first, so that no launch is answered before they are there."""
    name = edit.group.name
    return [
        *steps.set_tags(name, edit.tags),
        steps.put_hook(name, edit.hook),
        *steps.delete_tags(name, edit.removed),
    ]


def _terraform(edit: Edit) -> str:
    group, hook = hcl(edit.group.name), edit.hook
    label = "node_labeler_" + re.sub(
        r"[^A-Za-z0-9]+", "_", short_name(edit.group.tags) or edit.group.name
    ).strip("_")
    width = max((len(hcl(key)) for key in edit.tags), default=0)
    tags = "".join(f"    {hcl(key):{width}} = {hcl(value)}\n" for key, value in edit.tags.items())
    return f"""\
# If an aws_autoscaling_group resource manages this group, give it lifecycle {{ ignore_changes = [tag] }}.
resource "aws_autoscaling_group_tag" "{label}" {{
  for_each = {{
{tags}  }}

  autoscaling_group_name = {group}

  tag {{
    key                 = each.key
    value               = each.value
    propagate_at_launch = false
  }}
}}

resource "aws_autoscaling_lifecycle_hook" "{label}" {{
  name                   = {hcl(hook.name)}
  autoscaling_group_name = {group}
  lifecycle_transition   = {hcl(hook.transition)}
  heartbeat_timeout      = {hook.timeout}
  default_result         = {hcl(hook.default_result)}
  depends_on             = [aws_autoscaling_group_tag.{label}]
}}
"""


def _cloudformation(edit: Edit, where: Where) -> str:
    group, properties = edit.group, steps.hook_fields(edit.hook)
    if group.node_group:
        resource = {
            "Type": "AWS::AutoScaling::LifecycleHook",
            "Properties": {"AutoScalingGroupName": group.name, **properties},
        }
        why = "CloudFormation cannot tag the group that EKS makes for a node group. Run this first:"
        return _by_hand(why, steps.set_tags(group.name, edit.tags), where) + to_yaml(
            {"Resources": {"NodeLabelerHook": resource}}
        )

    present = {key: str(group.raw[key]) for key in ("MinSize", "MaxSize")}
    if subnets := group.raw.get("VPCZoneIdentifier"):
        placement = {"VPCZoneIdentifier": subnets.split(",")}
    else:
        placement = {"AvailabilityZones": group.raw["AvailabilityZones"]}
    additions = {
        "Tags": [
            {"Key": key, "Value": value, "PropagateAtLaunch": False} for key, value in edit.tags.items()
        ],
        "LifecycleHookSpecificationList": [properties],
    }
    launch = {
        "LaunchTemplate": {
            "LaunchTemplateId": {"Ref": "LaunchTemplate"},
            "Version": {"Ref": "LaunchTemplateVersion"},
        }
    }
    resource = {
        "Type": "AWS::AutoScaling::AutoScalingGroup",
        "Properties": additions | present | placement | launch,
    }
    template = {
        "Resources": {group.tags.get("aws:cloudformation:logical-id", "NodeGroup"): resource},
        "Parameters": {name: {"Type": "String"} for name in ("LaunchTemplate", "LaunchTemplateVersion")},
    }
    advice = (
        "Add Tags and LifecycleHookSpecificationList to the group in your template. "
        "Leave the rest as you have it."
    )
    return commented(advice) + to_yaml(template)


def _eksctl(edit: Edit, where: Where, cluster: str, region: str) -> str:
    group = edit.group
    entry: dict[str, object] = {"name": short_name(group.tags) or group.name, "tags": dict(edit.tags)}
    config = {
        "apiVersion": "eksctl.io/v1alpha5",
        "kind": "ClusterConfig",
        "metadata": {"name": cluster, "region": region},
        "managedNodeGroups" if group.node_group else "nodeGroups": [entry],
    }
    why = "eksctl has no field for a lifecycle hook, and tags only new instances. So also run:"
    return (
        commented("Merge this into your config. eksctl also copies these tags to each instance.")
        + to_yaml(config)
        + _by_hand(why, all_steps(edit), where)
    )


def _capa(edit: Edit) -> str:
    group, hook = edit.group, edit.hook
    hooks = [
        {
            "name": hook.name,
            "lifecycleTransition": hook.transition,
            "heartbeatTimeout": f"{hook.timeout}s",
            "defaultResult": hook.default_result,
        }
    ]
    pool = {
        "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2",
        "kind": "AWSManagedMachinePool" if group.node_group else "AWSMachinePool",
        "metadata": {"name": (group.node_group or group.name).rpartition("_")[2]},
        "spec": {"additionalTags": dict(edit.tags), "lifecycleHooks": hooks},
    }
    return commented(
        "Merge this into the machine pool. The provider also copies these tags to each instance."
    ) + to_yaml(pool)


def _by_hand(why: str, todo: list[steps.Step], where: Where) -> str:
    return commented(why, *"".join(step.command(where) for step in todo).splitlines())
