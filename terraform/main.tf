# The functions and their code. The reference for this module is template.yaml, and a test holds the two equal.

data "aws_caller_identity" "current" {}
data "aws_partition" "current" {}
data "aws_region" "current" {}

locals {
  version = "0.4.0"

  account   = data.aws_caller_identity.current.account_id
  partition = data.aws_partition.current.partition
  region    = data.aws_region.current.region

  # The commands find the installation by these names. A function's name ends at 64 characters.
  name       = "node-labeler-${replace(var.cluster_name, "_", "-")}"
  short_name = length(local.name) > 57 ? "${substr(local.name, 0, 48)}-${substr(sha256(local.name), 0, 8)}" : local.name
  hook_name  = var.hook_name == "" ? "node-labeler-${var.cluster_name}" : var.hook_name

  on_eks = var.kubeconfig_secret == ""
  in_vpc = length(var.subnet_ids) > 0

  parts = ["layer", "launch", "sweep"]
  code = {
    for part in local.parts : part => {
      file   = var.package_dir == null ? null : "${var.package_dir}/${part}.zip"
      hash   = var.package_dir == null ? null : filebase64sha256("${var.package_dir}/${part}.zip")
      bucket = var.package_s3 == null ? null : var.package_s3.bucket
      key    = var.package_s3 == null ? null : trimprefix("${trimsuffix(var.package_s3.prefix, "/")}/${part}.zip", "/")
    }
  }

  functions = {
    launch = {
      description = "Labels a starting instance's Node, then completes its lifecycle hook."
      timeout     = 900
      memory_size = var.launch_memory_size
    }
    sweep = {
      description = "Each minute, answers waiting hooks, repairs drift and follows tag changes."
      timeout     = 55
      memory_size = var.sweep_memory_size
    }
  }
}

resource "aws_lambda_layer_version" "this" {
  layer_name               = local.short_name
  description              = "The node_labeler library and its pinned dependencies."
  compatible_runtimes      = ["python3.13"]
  compatible_architectures = ["x86_64", "arm64"]

  filename         = local.code.layer.file
  source_code_hash = local.code.layer.hash
  s3_bucket        = local.code.layer.bucket
  s3_key           = local.code.layer.key

  lifecycle {
    create_before_destroy = true
  }
}

resource "aws_cloudwatch_log_group" "this" {
  name              = "/aws/lambda/${local.short_name}"
  retention_in_days = var.log_retention_days
  tags              = var.tags
}

resource "aws_lambda_function" "this" {
  for_each = local.functions

  function_name = "${local.short_name}-${each.key}"
  description   = each.value.description
  role          = aws_iam_role.this.arn
  runtime       = "python3.13"
  handler       = "app.handler"
  architectures = [var.architecture]
  layers        = [aws_lambda_layer_version.this.arn]
  timeout       = each.value.timeout
  memory_size   = each.value.memory_size

  filename         = local.code[each.key].file
  source_code_hash = local.code[each.key].hash
  s3_bucket        = local.code[each.key].bucket
  s3_key           = local.code[each.key].key

  environment {
    variables = {
      CLUSTER_NAME        = var.cluster_name
      HOOK_NAME           = local.hook_name
      KUBECONFIG_SECRET   = var.kubeconfig_secret
      VPC_ID              = var.vpc_id
      NODE_IDENTITY       = var.node_identity
      TRUST_INSTANCE_TAGS = var.trust_instance_tags
      WAIT_SECONDS        = var.wait_seconds
      ALLOW_PROTECTED     = join(",", var.allow_protected)
      DRY_RUN             = var.dry_run
      MAX_REMOVALS        = var.max_removals
      READ_CLUSTER_TAGS   = var.read_cluster_tags
    }
  }

  logging_config {
    log_format = "Text"
    log_group  = aws_cloudwatch_log_group.this.name
  }

  dynamic "vpc_config" {
    for_each = local.in_vpc ? [1] : []

    content {
      subnet_ids         = var.subnet_ids
      security_group_ids = var.security_group_ids
    }
  }

  dynamic "dead_letter_config" {
    for_each = each.key == "launch" ? [1] : []

    content {
      target_arn = aws_sqs_queue.dead_letters.arn
    }
  }

  # The commands read from these tags what the environment does not say.
  tags = merge(var.tags, {
    "node-labeler.version"           = local.version
    "node-labeler.WatchInstances"    = var.watch_instances
    "node-labeler.BatchLaunches"     = var.batch_launches
    "node-labeler.CreateAccessEntry" = var.create_access_entry
  })

  # Lambda checks the role's rights when it makes a function, and needs them again to delete its network interfaces.
  depends_on = [aws_iam_role_policy.labeler, aws_iam_role_policy.lambda]
}

# A late or failed sweep is worth nothing once the next is due.
resource "aws_lambda_function_event_invoke_config" "sweep" {
  function_name                = aws_lambda_function.this["sweep"].function_name
  maximum_event_age_in_seconds = 60
  maximum_retry_attempts       = 0
}
