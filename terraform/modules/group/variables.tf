variable "hook_name" {
  description = "The main module's hook_name output. Pass the output itself, so that a destroy removes the hooks before the functions."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^[A-Za-z0-9_/-]{1,255}$", var.hook_name))
    error_message = "hook_name must be the main module's hook_name output."
  }
}

variable "groups" {
  description = <<-EOT
    The Auto Scaling groups, under keys of your choice. With only a name, a group gets the hook and no tags. Set hook to
    false for tags alone, and never hook a control-plane group. Only the name may be unknown until apply.

    roles, labels and taints take references and conditions, and a malformed one fails the plan. A condition applies to
    its whole field, as in taints = ["unless:capacity-type=on-demand", "spot:NoSchedule"]. In labels, write it as
    "if:capacity-type" = "spot". tags holds any other tag, such as node-labeler:wait, and is not checked.
  EOT
  type = map(object({
    name   = string
    roles  = optional(list(string), [])
    labels = optional(map(string), {})
    taints = optional(list(string), [])
    tags   = optional(map(string), {})
    hook   = optional(bool, true)
  }))
  nullable = false

  validation {
    condition = alltrue(flatten([
      for group in var.groups : [
        for role in group.roles : can(regex("^(['\"]?@tag:[^\\s,;=]+|[^\\s,;/=:]+)(=[^\\s,;=]*)?$", lower(role)))
        if !can(regex(local.meant_as_condition, role))
      ]
    ]))
    error_message = "In groups, each of roles must be one role's name, such as gpu, worker=true or @pool-name, or a condition such as if:capacity-type=spot."
  }

  validation {
    condition = alltrue(flatten([
      for group in var.groups : [for key, value in group.labels : can(regex("^[^\\s,;=]+=[^\\s,;=]*$", "${key}=${value}"))]
    ]))
    error_message = "In groups, no key or value of labels may hold a space, a comma, a semicolon or =."
  }

  validation {
    condition = alltrue(flatten([
      for group in var.groups : [
        for taint in group.taints : can(regex("^[^\\s,;=:]+(=[^\\s,;=]*)?:${local.effect}$", taint))
        if !can(regex(local.meant_as_condition, taint))
      ]
    ]))
    error_message = "In groups, each of taints must be KEY=VALUE:EFFECT or KEY:EFFECT, with NoSchedule, PreferNoSchedule or NoExecute, or a condition such as if:capacity-type=spot."
  }

  validation {
    condition = alltrue(flatten([
      for group in var.groups : [
        for item in concat(group.roles, group.taints, [for key, value in group.labels : "${key}=${value}"]) :
        can(regex(local.condition, item)) if can(regex(local.meant_as_condition, item))
      ]
    ]))
    error_message = "In groups, a condition must be if:FACT=VALUE or unless:FACT=VALUE, with one value and no wildcard. FACT is ${local.facts}. A capacity type is on-demand, spot or capacity-block. A host condition works only in the cluster's tags."
  }

  validation {
    condition = alltrue(flatten([
      for group in var.groups : [
        for item in concat(
          group.roles,
          [for key, value in group.labels : "${key}=${value}"],
          [for taint in group.taints : replace(taint, "/:${local.effect}$/", "")],
        ) : can(regex(local.with_references, item)) if !can(regex(local.meant_as_condition, item))
      ]
    ]))
    error_message = "In groups, a reference must be @FACT, as a role's whole name or a whole value. FACT is ${local.facts}."
  }

  validation {
    condition = alltrue(flatten([
      for group in var.groups : [
        for items in [group.roles, group.taints, [for key, value in group.labels : "${key}=${value}"]] : length(join(" ", items)) <= 256
      ]
    ]))
    error_message = "In groups, roles, labels and taints must each fit a tag of 256 characters. Put the rest in tags, under a key such as node-labeler:labels:2."
  }
}

variable "default_result" {
  description = "What happens to an instance when its hook times out. CONTINUE puts it in service, which happens only while node-labeler is down or deleted, or at AWS's limit. ABANDON terminates it, and also times out if its Node never joins."
  type        = string
  default     = "CONTINUE"
  nullable    = false

  validation {
    condition     = contains(["ABANDON", "CONTINUE"], var.default_result)
    error_message = "default_result must be ABANDON or CONTINUE."
  }
}

variable "heartbeat_timeout" {
  description = "How many seconds the hook waits with no heartbeat before it times out."
  type        = number
  default     = 900
  nullable    = false

  validation {
    condition     = var.heartbeat_timeout >= 30 && var.heartbeat_timeout <= 7200 && var.heartbeat_timeout % 1 == 0
    error_message = "heartbeat_timeout must be a whole number from 30 to 7200."
  }
}

variable "autoscaler_tags" {
  description = "Also write Cluster Autoscaler's node-template tags, so that it can scale a group up from zero. An item with a reference gets no copy, nor does any item of a field that has a condition."
  type        = bool
  default     = true
  nullable    = false
}
