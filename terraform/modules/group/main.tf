locals {
  node_template = "k8s.io/cluster-autoscaler/node-template"

  hooked = toset([for id, group in var.groups : id if group.hook])

  items = {
    for id, group in var.groups : id => {
      roles  = group.roles
      labels = [for key, value in group.labels : "${key}=${value}"]
      taints = group.taints
    }
  }

  ours = {
    for id, kinds in local.items : id => {
      for kind, items in kinds : "node-labeler:${kind}" => join(" ", items) if length(items) > 0
    }
  }

  # A copy speaks for every instance of the group. A reference such as @pool-name has no value until an
  # instance exists, and a condition may leave an instance out of its whole tag, so neither gets one.
  certain = {
    for id, kinds in local.items : id => {
      for kind, items in kinds : kind => [
        for item in items : item
        if !strcontains(item, "@") && !anytrue([for each in items : can(regex(local.meant_as_condition, each))])
      ]
    }
  }

  copies = {
    for id, kinds in local.certain : id => merge(concat(
      [for role in kinds.roles : { "${local.node_template}/label/node-role.kubernetes.io/${split("=", role)[0]}" = try(split("=", role)[1], "") }],
      [for label in kinds.labels : { "${local.node_template}/label/${split("=", label)[0]}" = split("=", label)[1] }],
      [for taint in kinds.taints : { "${local.node_template}/taint/${regex("^[^=:]+", taint)}" = regex("^[^=:]+=?(.*)$", taint)[0] }],
    )...) if var.autoscaler_tags
  }

  # No key holds a group's name, which may not be known until apply.
  tags = merge([
    for id, group in var.groups : {
      for key, value in merge(local.ours[id], lookup(local.copies, id, {}), group.tags) :
      "${id} ${key}" => { group = id, key = key, value = value }
    }
  ]...)
}

resource "aws_autoscaling_group_tag" "this" {
  for_each = local.tags

  autoscaling_group_name = var.groups[each.value.group].name

  tag {
    key   = each.value.key
    value = each.value.value
    # A propagated copy would stay on running instances after the tag is removed.
    propagate_at_launch = false
  }
}

# The provider would move a hook to another group in place, and then fail every later plan with
# "Unexpected Identity Change". A change here replaces the hook instead.
resource "terraform_data" "hooked_group" {
  for_each = local.hooked

  triggers_replace = var.groups[each.key].name
}

resource "aws_autoscaling_lifecycle_hook" "this" {
  for_each = local.hooked

  name                   = var.hook_name
  autoscaling_group_name = var.groups[each.key].name
  lifecycle_transition   = "autoscaling:EC2_INSTANCE_LAUNCHING"
  heartbeat_timeout      = var.heartbeat_timeout
  default_result         = var.default_result

  # The tags come first, so that no launch is answered before they are there.
  depends_on = [aws_autoscaling_group_tag.this]

  lifecycle {
    replace_triggered_by = [terraform_data.hooked_group[each.key]]
  }
}
