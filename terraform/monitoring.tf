# The alarms, their topic and the dashboard. node-labeler doctor finds the alarms by their names.

locals {
  alarm_topic   = var.alarm_topic_arn == "" ? aws_sns_topic.alarms.arn : var.alarm_topic_arn
  alarm_actions = [local.alarm_topic]
  tail_logs     = "aws logs tail ${aws_cloudwatch_log_group.this.name}"

  usual_alarm = {
    namespace    = "NodeLabeler"
    dimensions   = { Cluster = var.cluster_name }
    statistic    = "Maximum"
    period       = 60
    comparison   = "GreaterThanOrEqualToThreshold"
    missing_data = "ignore"
  }

  alarms = {
    HeldAlarm = merge(local.usual_alarm, {
      metric  = "HeldInstances"
      periods = 3
      description = [
        "Instances of ${var.cluster_name} are held in Pending:Wait by a wrong tag, a missing right, an outage,",
        "or a Node that never joined or is not Ready.",
        "Run node-labeler doctor --cluster ${var.cluster_name}, and fix what it names. The next sweep lets them in.",
        "To see what the functions logged, run ${local.tail_logs} --since 10m --filter-pattern held",
      ]
    })
    GatedAlarm = merge(local.usual_alarm, {
      metric  = "LongGatedNodes"
      periods = 2
      description = [
        "A Node of ${var.cluster_name} has been gated for over 10 minutes and takes no pods.",
        "Run node-labeler plan --cluster ${var.cluster_name} to see the cause and the way out.",
      ]
    })
    BlockedAlarm = merge(local.usual_alarm, {
      metric  = "BlockedNodes"
      periods = 3
      description = [
        "Serving Nodes of ${var.cluster_name} cannot follow their tags until someone acts:",
        "a tag is wrong, a write is refused, or a change needs approval.",
        "Run node-labeler plan --cluster ${var.cluster_name} to see the cause and the fix.",
        "kubectl describe node shows them too.",
      ]
    })
    SweepAlarm = merge(local.usual_alarm, {
      metric       = "SweepsCompleted"
      statistic    = "Sum"
      periods      = 5
      comparison   = "LessThanThreshold"
      missing_data = "breaching"
      description = [
        "No sweep of ${var.cluster_name} has completed for 5 minutes, so lost events and drift go unrepaired.",
        "Run node-labeler doctor --cluster ${var.cluster_name}, and then ${local.tail_logs} --since 10m to see what the sweeps met.",
        "If the log is silent, check the schedule and the account's Lambda concurrency:",
        "without heartbeats, held instances enter service unlabelled or, on an ABANDON hook, are terminated.",
      ]
    })
    DeadLettersAlarm = merge(local.usual_alarm, {
      namespace    = "AWS/SQS"
      metric       = "ApproximateNumberOfMessagesVisible"
      dimensions   = { QueueName = aws_sqs_queue.dead_letters.name }
      period       = 300
      periods      = 1
      missing_data = "notBreaching"
      description = [
        "Launch events of ${var.cluster_name} could not be delivered or read. The sweep covers their instances.",
        "To see the cause, run aws sqs receive-message --queue-url ${aws_sqs_queue.dead_letters.url} --message-attribute-names All.",
        "Fix it, and purge the queue.",
      ]
    })
  }
}

# It is made even if alarm_topic_arn is given. The ARN of a topic from the same apply is not known when
# Terraform plans, and a count that depended on it would fail the plan.
# It is not encrypted, because CloudWatch cannot publish to a topic under the key that AWS manages.
resource "aws_sns_topic" "alarms" {
  name = "${local.name}-alarms-terraform"
  tags = var.tags
}

resource "aws_sns_topic_policy" "alarms" {
  arn = aws_sns_topic.alarms.arn

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Sid       = "Alarms"
      Effect    = "Allow"
      Principal = { Service = "cloudwatch.amazonaws.com" }
      Action    = "sns:Publish"
      Resource  = aws_sns_topic.alarms.arn
      Condition = { StringEquals = { "aws:SourceAccount" = local.account } }
    }]
  })
}

resource "aws_cloudwatch_metric_alarm" "this" {
  for_each = local.alarms

  alarm_name          = "${local.name}-${each.key}-terraform"
  alarm_description   = join(" ", each.value.description)
  namespace           = each.value.namespace
  metric_name         = each.value.metric
  dimensions          = each.value.dimensions
  statistic           = each.value.statistic
  period              = each.value.period
  evaluation_periods  = each.value.periods
  comparison_operator = each.value.comparison
  threshold           = 1
  treat_missing_data  = each.value.missing_data
  alarm_actions       = local.alarm_actions
  ok_actions          = local.alarm_actions
  tags                = var.tags

  # Otherwise SweepAlarm would wait through the whole of a first apply with no sweep to count.
  depends_on = [aws_cloudwatch_event_target.sweep]
}

resource "aws_cloudwatch_metric_alarm" "errors" {
  alarm_name = "${local.name}-ErrorsAlarm-terraform"
  alarm_description = join(" ", [
    "A node-labeler function of ${var.cluster_name} crashed or timed out.",
    "To see why, run ${local.tail_logs} --since 1h --filter-pattern '?Traceback ?timeout ?\"timed out\" ?OutOfMemory'.",
    "If it ran out of memory, raise MemorySize in template.yaml or, with Terraform, the variable",
    "launch_memory_size or sweep_memory_size. Otherwise report it as a bug.",
  ])
  evaluation_periods  = 1
  comparison_operator = "GreaterThanOrEqualToThreshold"
  threshold           = 1
  treat_missing_data  = "notBreaching"
  alarm_actions       = local.alarm_actions
  ok_actions          = local.alarm_actions
  tags                = var.tags

  metric_query {
    id          = "errors"
    expression  = "SUM([launch, sweep])"
    return_data = true
  }

  dynamic "metric_query" {
    for_each = local.functions

    content {
      id          = metric_query.key
      return_data = false

      metric {
        namespace   = "AWS/Lambda"
        metric_name = "Errors"
        dimensions  = { FunctionName = aws_lambda_function.this[metric_query.key].function_name }
        period      = 900
        stat        = "Sum"
      }
    }
  }
}

resource "aws_cloudwatch_dashboard" "this" {
  dashboard_name = "${local.name}-${local.region}-terraform"

  dashboard_body = jsonencode({
    widgets = [
      {
        type = "metric", width = 12, height = 6
        properties = {
          title  = "Seconds from registration to label"
          region = local.region
          period = 60
          metrics = [
            for stat in ["p50", "p99"] : ["NodeLabeler", "TimeToLabel", "Cluster", var.cluster_name, { stat = stat }]
          ]
        }
      },
      {
        type = "metric", width = 12, height = 6
        properties = {
          title   = "Outcomes by reason"
          region  = local.region
          stacked = true
          metrics = [[{
            id         = "outcomes"
            expression = "SEARCH('{NodeLabeler,Cluster,Reason} MetricName=\"Outcomes\" Cluster=\"${var.cluster_name}\"', 'Sum', 60)"
          }]]
        }
      },
      {
        type = "metric", width = 12, height = 6
        properties = {
          title  = "Held instances, and long-gated and blocked Nodes"
          region = local.region
          period = 60
          stat   = "Maximum"
          metrics = [
            for metric in ["HeldInstances", "LongGatedNodes", "BlockedNodes"] : ["NodeLabeler", metric, "Cluster", var.cluster_name]
          ]
        }
      },
      {
        type = "alarm", width = 12, height = 6
        properties = {
          title = "Alarms"
          alarms = concat(
            [for name in ["HeldAlarm", "GatedAlarm", "BlockedAlarm", "SweepAlarm"] : aws_cloudwatch_metric_alarm.this[name].arn],
            [aws_cloudwatch_metric_alarm.errors.arn, aws_cloudwatch_metric_alarm.this["DeadLettersAlarm"].arn],
          )
        }
      },
    ]
  })
}
