# What invokes the functions, and where an event goes when that fails.

locals {
  all_rules = {
    launch = {
      description = "Launch lifecycle actions of node-labeler's hook."
      pattern = jsonencode({
        source        = ["aws.autoscaling"]
        "detail-type" = ["EC2 Instance-launch Lifecycle Action"]
        detail        = { LifecycleHookName = [local.hook_name] }
      })
    }
    watch = {
      description = "Every instance of the region that starts running."
      pattern = jsonencode({
        source        = ["aws.ec2"]
        "detail-type" = ["EC2 Instance State-change Notification"]
        detail        = { state = ["running"] }
      })
    }
  }
  rules = toset(var.watch_instances ? ["launch", "watch"] : ["launch"])

  from_rules = {
    Effect    = "Allow"
    Principal = { Service = "events.amazonaws.com" }
    Action    = "sqs:SendMessage"
    Condition = { ArnEquals = { "aws:SourceArn" = [for rule in local.rules : aws_cloudwatch_event_rule.launch[rule].arn] } }
  }
}

resource "aws_cloudwatch_event_rule" "launch" {
  for_each = local.rules

  name          = "${local.short_name}-${each.key}"
  description   = local.all_rules[each.key].description
  event_pattern = local.all_rules[each.key].pattern
  tags          = var.tags
}

resource "aws_lambda_permission" "launch" {
  for_each = toset([for rule in local.rules : rule if var.batch_launches == false])

  function_name = aws_lambda_function.this["launch"].function_name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.launch[each.key].arn
}

resource "aws_cloudwatch_event_target" "launch" {
  for_each = local.rules

  rule      = aws_cloudwatch_event_rule.launch[each.key].name
  target_id = "launch"
  arn       = var.batch_launches ? aws_sqs_queue.launches[0].arn : aws_lambda_function.this["launch"].arn

  dead_letter_config {
    arn = aws_sqs_queue.dead_letters.arn
  }

  depends_on = [aws_lambda_permission.launch, aws_sqs_queue_policy.launches, aws_sqs_queue_policy.dead_letters]
}

resource "aws_sqs_queue" "launches" {
  count = var.batch_launches ? 1 : 0

  name                       = "${local.short_name}-launches"
  sqs_managed_sse_enabled    = true
  visibility_timeout_seconds = 5401 # This is six function timeouts and the batching window, as Lambda advises.
  redrive_policy             = jsonencode({ deadLetterTargetArn = aws_sqs_queue.dead_letters.arn, maxReceiveCount = 5 })
  tags                       = var.tags
}

resource "aws_sqs_queue_policy" "launches" {
  count = var.batch_launches ? 1 : 0

  queue_url = aws_sqs_queue.launches[0].url
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [merge(local.from_rules, { Resource = aws_sqs_queue.launches[0].arn })]
  })
}

resource "aws_lambda_event_source_mapping" "launches" {
  count = var.batch_launches ? 1 : 0

  function_name                      = aws_lambda_function.this["launch"].function_name
  event_source_arn                   = aws_sqs_queue.launches[0].arn
  batch_size                         = 100
  maximum_batching_window_in_seconds = 1
  function_response_types            = ["ReportBatchItemFailures"]
  tags                               = var.tags

  scaling_config {
    maximum_concurrency = 8 # This leaves room for the sweep under a new account's quota of 10.
  }
}

resource "aws_sqs_queue" "dead_letters" {
  name                      = "${local.short_name}-dead-letters"
  message_retention_seconds = 1209600
  sqs_managed_sse_enabled   = true
  tags                      = var.tags
}

resource "aws_sqs_queue_policy" "dead_letters" {
  queue_url = aws_sqs_queue.dead_letters.url
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [merge(local.from_rules, { Resource = aws_sqs_queue.dead_letters.arn })]
  })
}

resource "aws_cloudwatch_event_rule" "sweep" {
  name                = "${local.short_name}-sweep"
  schedule_expression = "rate(1 minute)"
  tags                = var.tags
}

resource "aws_lambda_permission" "sweep" {
  function_name = aws_lambda_function.this["sweep"].function_name
  action        = "lambda:InvokeFunction"
  principal     = "events.amazonaws.com"
  source_arn    = aws_cloudwatch_event_rule.sweep.arn
}

resource "aws_cloudwatch_event_target" "sweep" {
  rule      = aws_cloudwatch_event_rule.sweep.name
  target_id = "sweep"
  arn       = aws_lambda_function.this["sweep"].arn

  retry_policy {
    maximum_event_age_in_seconds = 60
    maximum_retry_attempts       = 0
  }

  depends_on = [aws_lambda_permission.sweep, aws_lambda_function_event_invoke_config.sweep, aws_eks_access_entry.this]
}
