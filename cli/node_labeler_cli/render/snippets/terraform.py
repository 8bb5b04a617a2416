"""An enrolment as Terraform resources."""

import re
from collections.abc import Mapping

from node_labeler.model import Hook
from node_labeler_cli.groups.edit import GroupEdit
from node_labeler_cli.render.quoting import commented, hcl
from node_labeler_cli.session.groups import short_name


def resource_name(edit: GroupEdit) -> str:
    name = short_name(edit.group.tags) or edit.group.name
    return "node_labeler_" + re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")


def snippet(edit: GroupEdit, name: str) -> str:
    """Give the resources this name. No tag shows that a module made a group, so its way is given too."""
    if edit.group.node_group:
        text = _managed_group_advice()
    else:
        text = _self_managed_group_advice(edit)
    text += _tag_resource(edit, name)
    if edit.hook:
        text += "\n" + _hook_resource(edit.group.name, edit.hook, name)
    return text


def _managed_group_advice() -> str:
    return commented(
        "This group's name is generated, and changes if the node group is replaced. With",
        "terraform-aws-modules/eks, take it from this output, where KEY is the group's key:",
        '  autoscaling_group_name = module.eks.eks_managed_node_groups["KEY"]'
        ".node_group_autoscaling_group_names[0]",
        "The node-labeler: tags also work in that module's inputs:",
        "cluster_tags for every group, or this group's tags. A change to the group's tags gives its",
        "launch template a new version, which replaces its nodes. The resources below replace none.",
    )


def _self_managed_group_advice(edit: GroupEdit) -> str:
    pairs = _indented_pairs(edit.tags)
    unpropagated = [f"    {hcl(key)}," for key in edit.tags if key not in edit.propagated]
    advice = commented(
        "If your own aws_autoscaling_group manages this group, give it lifecycle { ignore_changes = [tag] }.",
        "terraform-aws-modules/eks and terraform-aws-modules/autoscaling cannot take that. There, leave out",
        "the aws_autoscaling_group_tag below, and add this input. In the eks module, it goes in",
        'self_managed_node_groups["KEY"], where KEY is the group\'s key.',
        "  autoscaling_group_tags = {",
        *pairs,
        "  }",
        "The autoscaling module would copy those to each instance, so give it this input too:",
        "  autoscaling_group_tags_not_propagate_at_launch = [",
        *unpropagated,
        "  ]",
        'If its instance_refresh has triggers = ["tag"], a change to these tags replaces every instance.',
        "Remove that trigger first.",
    )
    if edit.hook:
        advice += commented(
            "With either module, drop the hook's depends_on, and take the group's name from its output:",
            '  triggers_replace = module.eks.self_managed_node_groups["KEY"].autoscaling_group_name',
            "  triggers_replace = module.NAME.autoscaling_group_name",
        )
    return advice


def _tag_resource(edit: GroupEdit, name: str) -> str:
    propagated = [hcl(key) for key in edit.tags if key in edit.propagated]
    if propagated:
        propagate = f"contains([{', '.join(propagated)}], each.key)"
    else:
        propagate = "false"
    pairs = "".join(f"{row}\n" for row in _indented_pairs(edit.tags))
    return f"""\
resource "aws_autoscaling_group_tag" "{name}" {{
  for_each = {{
{pairs}  }}

  autoscaling_group_name = {hcl(edit.group.name)}

  tag {{
    key                 = each.key
    value               = each.value
    propagate_at_launch = {propagate}
  }}
}}
"""


def _hook_resource(group: str, hook: Hook, name: str) -> str:
    return f"""\
# Name the hook's group here, so that another group replaces the hook. The provider would move it in
# place, and then fail every later plan with "Unexpected Identity Change".
resource "terraform_data" "{name}" {{
  triggers_replace = {hcl(group)}
}}

resource "aws_autoscaling_lifecycle_hook" "{name}" {{
  name                   = {hcl(hook.name)}
  autoscaling_group_name = terraform_data.{name}.triggers_replace
  lifecycle_transition   = {hcl(hook.transition)}
  heartbeat_timeout      = {hook.timeout}
  default_result         = {hcl(hook.default_result)}
  depends_on             = [aws_autoscaling_group_tag.{name}]

  lifecycle {{
    replace_triggered_by = [terraform_data.{name}]
  }}
}}
"""


def _indented_pairs(tags: Mapping[str, str]) -> list[str]:
    """Line up the equals signs, as terraform fmt does."""
    width = max((len(hcl(key)) for key in tags), default=0)
    return [f"    {hcl(key):{width}} = {hcl(value)}" for key, value in tags.items()]
