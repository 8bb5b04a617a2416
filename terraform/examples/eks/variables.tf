variable "cluster_name" {
  description = "The cluster's name."
  type        = string
}

variable "package_dir" {
  description = "The folder that node-labeler package --output wrote."
  type        = string
}

variable "vpc_id" {
  description = "The nodes' VPC."
  type        = string
}

variable "subnet_ids" {
  description = "Subnets for the cluster and its nodes, in at least two zones."
  type        = list(string)
}
