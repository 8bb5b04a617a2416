# What the labeler accepts in a group's tags, as regular expressions.

locals {
  facts = "pool, pool-name, group, capacity-type, instance-profile, instance-id, instance-type, instance-family, image-id, zone or tag:KEY"

  effect         = "(NoSchedule|PreferNoSchedule|NoExecute)"
  capacity_type  = "(on[-_]demand|spot|capacity[-_]block|scheduled|interruptible[-_]capacity[-_]reservation)"
  free_text_fact = "(pool|pool[-_]name|group|instance[-_](profile|id|type|family)|image[-_]id|zone|tag:[^\\s,;=]+)"
  reference      = "['\"]?@(capacity[-_]type|${local.free_text_fact})['\"]?"

  # With no = it may be a taint, such as if:NoSchedule.
  meant_as_condition = "(?i)^(if|unless):.*="
  condition          = "(?i)^(if|unless):(capacity[-_]type=['\"]?${local.capacity_type}['\"]?|${local.free_text_fact}=[^\\s,;=*?!]+)$"

  # This is an item with no effect, in which each @ begins a reference.
  with_references = "(?i)^((node-role\\.kubernetes\\.io/)?${local.reference}|[^@=]*)(=(${local.reference}|[^@]*))?$"
}
