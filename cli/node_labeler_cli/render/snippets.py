"""An enrolment in the language of the tool that owns the group."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from node_labeler_cli.groups import steps
from node_labeler_cli.groups.edit import Edit
from node_labeler_cli.groups.hook_choice import ABANDON_RISK
from node_labeler_cli.options import Snippet, Where
from node_labeler_cli.render.quoting import commented, hcl, to_yaml
from node_labeler_cli.session.groups import short_name

_ABANDONS = ("This hook terminates each new instance that is not labelled in time.", ABANDON_RISK)


def render_all(
    edits: Sequence[Edit], kinds: Sequence[Snippet], where: Where, cluster: str, region: str
) -> str:
    """Give each group's snippet in its own format, as one text."""
    if Snippet.JSON in kinds:
        return json.dumps({"results": [_as_json(edit) for edit in edits]}, indent=2) + "\n"
    parts: list[str] = []
    labels: set[str] = set()
    for edit, kind in zip(edits, kinds, strict=True):
        # Names that differ only in punctuation would give two Terraform resources one name.
        label = _label(edit)
        while label in labels:
            label += "_2"
        labels.add(label)
        divider = "\n" if kind in {Snippet.AWS_CLI, Snippet.TERRAFORM} else "---\n"
        heading = (divider if parts else "") + commented(f"The group {edit.group.name}:")
        parts.append(heading + render(edit, kind, where, cluster, region, label=label))
    return "".join(parts)


def render(edit: Edit, kind: Snippet, where: Where, cluster: str, region: str, *, label: str = "") -> str:
    if kind is Snippet.JSON:
        return json.dumps(_as_json(edit), indent=2) + "\n"
    ends = edit.hook is not None and edit.hook.default_result == "ABANDON"
    risk = commented(*_ABANDONS) if ends else ""
    if kind is Snippet.AWS_CLI:
        return risk + "".join(step.command(where) for step in all_steps(edit))
    stale = risk + commented(*(f"Remove the tag {key}." for key in edit.removed))
    if kind is Snippet.TERRAFORM:
        return stale + _terraform(edit, label or _label(edit))
    if kind is Snippet.CLOUDFORMATION:
        return stale + _cloudformation(edit, where)
    return stale + (_eksctl(edit, where, cluster, region) if kind is Snippet.EKSCTL else _capa(edit, where))


def all_steps(edit: Edit) -> list[steps.Step]:
    """Tags come first, so that no launch is answered before they are there."""
    name = edit.group.name
    return [
        *steps.write_tags(edit),
        *([steps.put_hook(name, edit.hook_to_write)] if edit.hook_to_write else []),
        *steps.delete_tags(name, edit.removed),
    ]


def _as_json(edit: Edit) -> dict[str, object]:
    return {
        "group": edit.group.name,
        "tags": edit.tags,
        "remove": edit.removed,
        "hook": asdict(edit.hook) if edit.hook else None,
        "warnings": edit.warnings,
    }


def _label(edit: Edit) -> str:
    name = short_name(edit.group.tags) or edit.group.name
    return "node_labeler_" + re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")


def _hcl_pairs(tags: Mapping[str, str]) -> list[str]:
    width = max((len(hcl(key)) for key in tags), default=0)
    return [f"{hcl(key):{width}} = {hcl(value)}" for key, value in tags.items()]


def _terraform_advice(edit: Edit) -> str:
    """No tag shows that terraform-aws-modules/eks made a group, so its way is always given too."""
    if edit.group.node_group:
        return commented(
            "This group's name is generated, and changes if the node group is replaced. With",
            "terraform-aws-modules/eks, take it from this output, where KEY is the group's key:",
            '  autoscaling_group_name = module.eks.eks_managed_node_groups["KEY"]'
            ".node_group_autoscaling_group_names[0]",
            "The node-labeler: tags also work in that module's inputs:",
            "cluster_tags for every group, or this group's tags. A change to the group's tags gives its",
            "launch template a new version, which replaces its nodes. The resources below replace none.",
        )
    rest = [
        "With either module, drop the hook's depends_on, and take the group's name from its output:",
        '  autoscaling_group_name = module.eks.self_managed_node_groups["KEY"].autoscaling_group_name',
        "  autoscaling_group_name = module.NAME.autoscaling_group_name",
    ]
    return commented(
        "If your own aws_autoscaling_group manages this group, give it lifecycle { ignore_changes = [tag] }.",
        "terraform-aws-modules/eks and terraform-aws-modules/autoscaling cannot take that. There, leave out",
        "the aws_autoscaling_group_tag below, and add this input. In the eks module, it goes in",
        'self_managed_node_groups["KEY"], where KEY is the group\'s key.',
        "  autoscaling_group_tags = {",
        *(f"    {row}" for row in _hcl_pairs(edit.tags)),
        "  }",
        "The autoscaling module would copy those to each instance, so give it this input too:",
        "  autoscaling_group_tags_not_propagate_at_launch = [",
        *(f"    {hcl(key)}," for key in edit.tags if key not in edit.propagated),
        "  ]",
        'If its instance_refresh has triggers = ["tag"], a change to these tags replaces every instance.',
        "Remove that trigger first.",
        *(rest if edit.hook else []),
    )


def _terraform(edit: Edit, label: str) -> str:
    group, hook = hcl(edit.group.name), edit.hook
    copied = ", ".join(hcl(key) for key in edit.tags if key in edit.propagated)
    propagate = f"contains([{copied}], each.key)" if copied else "false"
    tags = "".join(f"    {row}\n" for row in _hcl_pairs(edit.tags))
    tagging = f"""\
{_terraform_advice(edit)}resource "aws_autoscaling_group_tag" "{label}" {{
  for_each = {{
{tags}  }}

  autoscaling_group_name = {group}

  tag {{
    key                 = each.key
    value               = each.value
    propagate_at_launch = {propagate}
  }}
}}
"""
    if hook is None:
        return tagging
    return f"""{tagging}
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
    group = edit.group
    hooks = [steps.hook_fields(edit.hook)] if edit.hook else []
    if group.node_group:
        why = "CloudFormation cannot tag the group that EKS makes for a node group."
        if not hooks:
            return _by_hand(f"{why} Run this instead:", steps.write_tags(edit), where)
        resource = {
            "Type": "AWS::AutoScaling::LifecycleHook",
            "Properties": {"AutoScalingGroupName": group.name, **hooks[0]},
        }
        return _by_hand(f"{why} Run this first:", steps.write_tags(edit), where) + to_yaml(
            {"Resources": {"NodeLabelerHook": resource}}
        )

    present = {key: str(group.raw[key]) for key in ("MinSize", "MaxSize")}
    if subnets := group.raw.get("VPCZoneIdentifier"):
        placement = {"VPCZoneIdentifier": subnets.split(",")}
    else:
        placement = {"AvailabilityZones": group.raw["AvailabilityZones"]}
    additions = {
        "Tags": [
            {"Key": key, "Value": value, "PropagateAtLaunch": key in edit.propagated}
            for key, value in edit.tags.items()
        ],
        **({"LifecycleHookSpecificationList": hooks} if hooks else {}),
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
    advice = f"Add {' and '.join(additions)} to the group in your template. Leave the rest as you have it."
    return commented(advice) + to_yaml(template)


def _eksctl(edit: Edit, where: Where, cluster: str, region: str) -> str:
    group = edit.group
    # eksctl puts these on a CloudFormation stack, whose tags cannot be empty.
    tags = {key: value for key, value in edit.tags.items() if value}
    entry: dict[str, object] = {"name": short_name(group.tags) or group.name, "tags": tags}
    config = {
        "apiVersion": "eksctl.io/v1alpha5",
        "kind": "ClusterConfig",
        "metadata": {"name": cluster, "region": region},
        "managedNodeGroups" if group.node_group else "nodeGroups": [entry],
    }
    lacks = "has no field for a lifecycle hook, and " if edit.hook else ""
    why = f"eksctl {lacks}tags only new instances. So also run:"
    empty = ["CloudFormation refuses a tag with an empty value, so only the command below sets those."]
    return (
        commented("Merge this into your config. eksctl also copies these tags to each instance.")
        + commented(*(empty if tags != edit.tags else []))
        + to_yaml(config)
        + _by_hand(why, all_steps(edit), where)
    )


def _capa(edit: Edit, where: Where) -> str:
    group = edit.group
    hooks = [
        {
            "name": hook.name,
            "lifecycleTransition": hook.transition,
            "heartbeatTimeout": f"{hook.timeout}s",
            "defaultResult": hook.default_result,
        }
        for hook in filter(None, [edit.hook])
        if not group.node_group
    ]
    pool = {
        "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2",
        "kind": "AWSManagedMachinePool" if group.node_group else "AWSMachinePool",
        "metadata": {"name": (group.node_group or group.name).rpartition("_")[2]},
        "spec": {"additionalTags": dict(edit.tags), **({"lifecycleHooks": hooks} if hooks else {})},
    }
    way_round = (
        "To keep them, put node-labeler: tags on the cluster instead."
        if group.node_group
        else "To keep them, first set spec.refreshPreferences.disable to true."
    )
    text = commented(
        "A change to a running pool's tags can make the provider replace every node in it.",
        way_round,
        "Merge this into the machine pool. The provider also copies these tags to each instance.",
    ) + to_yaml(pool)
    if group.node_group and edit.hook:
        why = "The provider ignores a managed pool's lifecycle hooks. So also run:"
        text += _by_hand(why, [steps.put_hook(group.name, edit.hook)], where)
    return text


def _by_hand(why: str, todo: list[steps.Step], where: Where) -> str:
    return commented(why, *"".join(step.command(where) for step in todo).splitlines())
