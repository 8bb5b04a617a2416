variable "cluster_name" {
  description = "The cluster's name. The commands find the installation by it."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^([0-9A-Za-z][A-Za-z0-9_-]{0,99})$", var.cluster_name))
    error_message = "cluster_name must be the cluster's name, in at most 100 letters, digits, - and _."
  }
}

variable "package_dir" {
  description = "The folder that node-labeler package --output wrote. Set either this or package_s3."
  type        = string
  default     = null

  validation {
    condition     = (var.package_dir == null) != (var.package_s3 == null)
    error_message = "Set either package_dir or package_s3, but not both. To make the package, run node-labeler package --output DIR."
  }

  validation {
    condition     = var.package_dir == null ? true : alltrue([for part in local.parts : fileexists("${var.package_dir}/${part}.zip")])
    error_message = "package_dir must hold layer.zip, launch.zip and sweep.zip. To make them, run node-labeler package --output DIR."
  }

  validation {
    condition     = try(regex("(?s)\n  Version:.*?Value: ([^\\s]+)", file("${var.package_dir}/template.yaml"))[0], local.version) == local.version
    error_message = "package_dir holds another release than this module, which is ${local.version}. Run node-labeler package from that release."
  }
}

variable "package_s3" {
  description = "A bucket in this region, and the prefix under which it holds the package's three zips. Give each release its own prefix, because Terraform does not notice when an object's content changes."
  type        = object({ bucket = string, prefix = string })
  default     = null

  validation {
    condition     = var.package_s3 == null ? true : can(regex("^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$", var.package_s3.bucket)) && var.package_s3.prefix != null
    error_message = "package_s3 must have a bucket's name, with no s3://, and a prefix such as node-labeler/${local.version}."
  }
}

variable "tags" {
  description = "Tags for every resource that takes them."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "launch_memory_size" {
  description = "The launch function's memory, in MB."
  type        = number
  default     = 256
  nullable    = false
}

variable "sweep_memory_size" {
  description = "The sweep function's memory, in MB."
  type        = number
  default     = 1024
  nullable    = false
}

variable "hook_name" {
  description = "The lifecycle hook to answer. Empty means node-labeler-<cluster_name>."
  type        = string
  default     = ""
  nullable    = false

  validation {
    condition     = can(regex("^([A-Za-z0-9_/-]{0,255})$", var.hook_name))
    error_message = "hook_name must be at most 255 letters, digits, -, _ and /."
  }
}

variable "kubeconfig_secret" {
  description = "Empty for EKS. Otherwise the name or full ARN of a Secrets Manager secret that holds a kubeconfig."
  type        = string
  default     = ""
  nullable    = false

  validation {
    # A regular expression here can repeat at most 1,000 times, so the length is checked apart.
    condition     = can(regex("^([A-Za-z0-9/_+=.@:-]*)$", var.kubeconfig_secret)) && length(var.kubeconfig_secret) <= 2048
    error_message = "kubeconfig_secret must be a secret's name or full ARN."
  }
}

variable "vpc_id" {
  description = "The nodes' VPC. It is needed with kubeconfig_secret. On EKS it is the cluster's."
  type        = string
  default     = ""
  nullable    = false

  validation {
    condition     = can(regex("^((vpc-[0-9a-f]+)?)$", var.vpc_id))
    error_message = "vpc_id must be a VPC's id, such as vpc-0a1b2c3d."
  }

  validation {
    condition     = var.kubeconfig_secret == "" || var.vpc_id != ""
    error_message = "kubeconfig_secret needs vpc_id, the VPC that the nodes run in."
  }
}

variable "node_identity" {
  description = "How a Node proves which instance it is. address allows custom Node names, and trusts the kubelet."
  type        = string
  default     = "name"
  nullable    = false

  validation {
    condition     = contains(["name", "address"], var.node_identity)
    error_message = "node_identity must be name or address."
  }
}

variable "trust_instance_tags" {
  description = "Set false where nodes may call ec2:CreateTags, as under Cluster API's default role."
  type        = bool
  default     = true
  nullable    = false
}

variable "read_cluster_tags" {
  description = "Read the tags of the cluster (off EKS, of kubeconfig_secret) and of its managed node groups."
  type        = bool
  default     = true
  nullable    = false
}

variable "watch_instances" {
  description = "Label each new Node as it registers, even with no hook. With false, such a Node waits up to a minute for its labels and taints."
  type        = bool
  default     = true
  nullable    = false
}

variable "batch_launches" {
  description = "Send events through SQS, up to 100 to an invocation, for bursts and low concurrency quotas. A quiet queue can add 20 s."
  type        = bool
  default     = false
  nullable    = false
}

variable "wait_seconds" {
  description = "How long a launch waits for its Node before it leaves the instance to the sweep."
  type        = number
  default     = 300
  nullable    = false

  validation {
    condition     = var.wait_seconds >= 0 && var.wait_seconds <= 840 && var.wait_seconds % 1 == 0
    error_message = "wait_seconds must be a whole number from 0 to 840."
  }
}

variable "allow_protected" {
  description = "Protected label or taint keys that tags may set."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "dry_run" {
  description = "Log the changes, write no Node, and continue every hook. It lifts no gate."
  type        = bool
  default     = false
  nullable    = false
}

variable "max_removals" {
  description = "With 0 or empty, a serving Node loses no label or taint until someone approves. With unlimited, every loss counts as approved."
  type        = string
  default     = "0"
  nullable    = false

  validation {
    condition     = can(regex("^((0|unlimited)?)$", var.max_removals))
    error_message = "max_removals must be 0 or \"unlimited\". Losses are not counted, because any other limit would let a mistake strip a small pool, or a large one in slices. Set 0, so that every loss waits for approval."
  }
}

variable "subnet_ids" {
  description = "Subnets for the functions. They are needed when the API server is private."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = can(regex("^((subnet-[0-9a-f]+(,subnet-[0-9a-f]+)*)?)$", join(",", var.subnet_ids)))
    error_message = "subnet_ids must be a list of subnet ids, such as subnet-0a1b2c3d."
  }
}

variable "security_group_ids" {
  description = "Security groups for the functions. They are needed with subnet_ids."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = can(regex("^((sg-[0-9a-f]+(,sg-[0-9a-f]+)*)?)$", join(",", var.security_group_ids)))
    error_message = "security_group_ids must be a list of security group ids, such as sg-0a1b2c3d."
  }

  validation {
    condition     = length(var.subnet_ids) == 0 || length(var.security_group_ids) > 0
    error_message = "subnet_ids needs security_group_ids, with a group that the API server admits."
  }

  validation {
    condition     = length(var.security_group_ids) == 0 || length(var.subnet_ids) > 0
    error_message = "security_group_ids has no effect without subnet_ids."
  }
}

variable "create_access_entry" {
  description = "Give the functions' role an EKS access entry. Set false if the authentication mode is CONFIG_MAP, or if kubeconfig_secret is not known until apply."
  type        = bool
  default     = true
  nullable    = false
}

variable "alarm_topic_arn" {
  description = "The SNS topic that the alarms notify. Empty means a topic of the module's own."
  type        = string
  default     = ""
  nullable    = false

  validation {
    condition     = can(regex("^((arn:[a-z-]+:sns:.+)?)$", var.alarm_topic_arn))
    error_message = "alarm_topic_arn must be an SNS topic's ARN."
  }
}

variable "architecture" {
  description = "The functions' processor. The package runs on either."
  type        = string
  default     = "x86_64"
  nullable    = false

  validation {
    condition     = contains(["x86_64", "arm64"], var.architecture)
    error_message = "architecture must be x86_64 or arm64."
  }
}

variable "permissions_boundary" {
  description = "The permissions boundary for the functions' role."
  type        = string
  default     = ""
  nullable    = false

  validation {
    condition     = can(regex("^((arn:[a-z-]+:iam::([0-9]{12}|aws):policy/.+)?)$", var.permissions_boundary))
    error_message = "permissions_boundary must be an IAM policy's ARN."
  }
}

variable "log_retention_days" {
  description = "How many days the functions' logs are kept."
  type        = number
  default     = 30
  nullable    = false

  validation {
    condition     = contains([1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653], var.log_retention_days)
    error_message = "log_retention_days must be a number of days that CloudWatch Logs accepts, such as 7, 14, 30, 90 or 365."
  }
}
