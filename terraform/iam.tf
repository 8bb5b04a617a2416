# Both functions share one role, so that the cluster needs one access entry.

locals {
  arn_scope = "${local.region}:${local.account}"
  secret_arn = (
    startswith(var.kubeconfig_secret, "arn:")
    ? var.kubeconfig_secret
    : "arn:${local.partition}:secretsmanager:${local.arn_scope}:secret:${var.kubeconfig_secret}-??????"
  )
}

resource "aws_iam_role" "this" {
  # IAM's names span regions, and two regions may each have a cluster of this name.
  name_prefix          = "${substr(local.name, 0, 37)}-"
  permissions_boundary = var.permissions_boundary == "" ? null : var.permissions_boundary
  tags                 = var.tags

  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "lambda.amazonaws.com" }
      Action    = "sts:AssumeRole"
    }]
  })
}

resource "aws_iam_role_policy" "labeler" {
  name = "labeler"
  role = aws_iam_role.this.name

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [
        {
          Sid    = "ReadTags"
          Effect = "Allow"
          Action = [
            "autoscaling:DescribeAutoScalingGroups",
            "autoscaling:DescribeLifecycleHooks",
            "autoscaling:DescribeWarmPool",
            "ec2:DescribeInstances",
          ]
          Resource  = "*" # These actions take no resource.
          Condition = { StringEquals = { "aws:RequestedRegion" = local.region } }
        },
        {
          Sid      = "AnswerHooks"
          Effect   = "Allow"
          Action   = ["autoscaling:CompleteLifecycleAction", "autoscaling:RecordLifecycleActionHeartbeat"]
          Resource = "arn:${local.partition}:autoscaling:${local.arn_scope}:autoScalingGroup:*:autoScalingGroupName/*"
        },
      ],
      local.on_eks ? [{
        Sid      = "FindCluster"
        Effect   = "Allow"
        Action   = "eks:DescribeCluster"
        Resource = "arn:${local.partition}:eks:${local.arn_scope}:cluster/${var.cluster_name}"
      }] : [],
      local.on_eks ? [] : [{
        Sid      = "ReadKubeconfig"
        Effect   = "Allow"
        Action   = concat(["secretsmanager:GetSecretValue"], var.read_cluster_tags ? ["secretsmanager:DescribeSecret"] : [])
        Resource = local.secret_arn
      }],
      local.on_eks && var.read_cluster_tags ? [{
        Sid      = "ReadNodeGroups"
        Effect   = "Allow"
        Action   = "eks:DescribeNodegroup"
        Resource = "arn:${local.partition}:eks:${local.arn_scope}:nodegroup/${var.cluster_name}/*/*"
      }] : [],
    )
  })
}

resource "aws_iam_role_policy" "lambda" {
  name = "lambda"
  role = aws_iam_role.this.name

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [
        {
          Sid      = "Log"
          Effect   = "Allow"
          Action   = ["logs:CreateLogStream", "logs:PutLogEvents"]
          Resource = "${aws_cloudwatch_log_group.this.arn}:*"
        },
        {
          Sid      = "DeadLetters"
          Effect   = "Allow"
          Action   = "sqs:SendMessage"
          Resource = aws_sqs_queue.dead_letters.arn
        },
      ],
      [for queue in aws_sqs_queue.launches : {
        Sid      = "LaunchQueue"
        Effect   = "Allow"
        Action   = ["sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:ReceiveMessage"]
        Resource = queue.arn
      }],
      [{
        Sid    = "NetworkInterfaces"
        Effect = "Allow"
        Action = concat(
          local.in_vpc ? ["ec2:AssignPrivateIpAddresses", "ec2:CreateNetworkInterface"] : [],
          # Lambda deletes its interfaces with this role, up to 20 minutes after subnet_ids is cleared.
          ["ec2:DeleteNetworkInterface", "ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets", "ec2:UnassignPrivateIpAddresses"],
        )
        Resource = "*"
        # This is for the Lambda service alone: the key is set on calls from the function's own code.
        Condition = { Null = { "lambda:SourceFunctionArn" = "true" } }
      }],
    )
  })
}

resource "aws_eks_access_entry" "this" {
  # With create_access_entry off, the count is known even if kubeconfig_secret is not known until apply.
  count = var.create_access_entry ? (local.on_eks ? 1 : 0) : 0

  cluster_name      = var.cluster_name
  principal_arn     = aws_iam_role.this.arn
  kubernetes_groups = ["node-labeler"]
  tags              = var.tags
}
