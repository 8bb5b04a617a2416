output "version" {
  description = "The release of node-labeler."
  value       = local.version
}

output "hook_name" {
  description = "The name to give each group's launch lifecycle hook."
  value       = local.hook_name

  # A hook that takes its name from here is made after all that answers it, and is destroyed before.
  depends_on = [
    aws_cloudwatch_event_target.launch,
    aws_cloudwatch_event_target.sweep,
    aws_lambda_event_source_mapping.launches,
  ]
}

output "role_arn" {
  description = "The functions' role, for aws-auth or an access entry of your own."
  value       = aws_iam_role.this.arn
}

output "launch_function" {
  description = "The function that node-labeler doctor probes."
  value       = aws_lambda_function.this["launch"].function_name
}

output "log_group" {
  description = "Where the functions log."
  value       = aws_cloudwatch_log_group.this.name
}

output "dead_letter_queue_url" {
  description = "Events that could not be delivered or handled."
  value       = aws_sqs_queue.dead_letters.url
}

output "alarm_topic" {
  description = "The SNS topic that the alarms notify. They reach nobody until it has a subscriber."
  value       = local.alarm_topic
}
