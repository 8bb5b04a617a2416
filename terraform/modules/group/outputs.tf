output "hooked_groups" {
  description = "The name of each group that has the hook."
  value       = { for id, hook in aws_autoscaling_lifecycle_hook.this : id => hook.autoscaling_group_name }
}
