output "hooked_groups" {
  description = "The groups whose new instances wait for their labels."
  value       = module.groups.hooked_groups
}
