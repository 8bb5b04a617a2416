# Takes the place of terraform-aws-modules/eks 21, with those of its inputs and outputs that the example uses.
# The cluster and the groups are the sandbox's. As on a first apply, the groups' names are not known at plan.

variable "name" { type = string }
variable "kubernetes_version" { type = string }
variable "vpc_id" { type = string }
variable "subnet_ids" { type = list(string) }
variable "endpoint_public_access" { type = bool }
variable "enable_cluster_creator_admin_permissions" { type = bool }
variable "addons" { type = map(object({ before_compute = optional(bool) })) }
variable "cluster_tags" { type = map(string) }
variable "eks_managed_node_groups" { type = map(object({ instance_types = list(string) })) }
variable "self_managed_node_groups" { type = map(object({ instance_type = string })) }

locals {
  # The real module passes "KEY-" as a name_prefix, and Terraform appends 26 hex digits.
  suffix = "20260102030405060700000001"
}

data "aws_eks_cluster" "this" {
  name = var.name
}

# The provider cannot tag a cluster that it did not make, so the test copies these to the sandbox's.
resource "terraform_data" "cluster_tags" {
  input = var.cluster_tags
}

resource "terraform_data" "managed" {
  for_each = var.eks_managed_node_groups
  input    = ["eks-${each.key}-${local.suffix}-1ac5e2f0"]
}

resource "terraform_data" "self_managed" {
  for_each = var.self_managed_node_groups
  input    = "${each.key}-${local.suffix}"
}

output "cluster_name" { value = data.aws_eks_cluster.this.name }
output "cluster_endpoint" { value = data.aws_eks_cluster.this.endpoint }
output "cluster_certificate_authority_data" { value = data.aws_eks_cluster.this.certificate_authority[0].data }

output "eks_managed_node_groups" {
  value = { for id, group in terraform_data.managed : id => { node_group_autoscaling_group_names = group.output } }
}

output "self_managed_node_groups" {
  value = { for id, group in terraform_data.self_managed : id => { autoscaling_group_name = group.output } }
}
