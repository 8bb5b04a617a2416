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
  description = "Subnets from which the functions reach the API server, and AWS through NAT or VPC endpoints."
  type        = list(string)
}

variable "security_group_ids" {
  description = "Security groups that the API server admits."
  type        = list(string)
}

variable "kubeconfig_secret" {
  description = "The Secrets Manager secret that holds the functions' kubeconfig."
  type        = string
}

variable "admin_kubeconfig" {
  description = "The path of a cluster administrator's kubeconfig, with which Terraform applies the RBAC."
  type        = string
}

variable "worker_group" {
  description = "The name of the workers' Auto Scaling group. Never give a control-plane group here."
  type        = string
}
