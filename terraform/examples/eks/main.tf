# A new EKS cluster from terraform-aws-modules/eks, with node-labeler and its RBAC in the same run.

module "eks" {
  source  = "terraform-aws-modules/eks/aws"
  version = "~> 21.19"

  name               = var.cluster_name
  kubernetes_version = "1.36"
  vpc_id             = var.vpc_id
  subnet_ids         = var.subnet_ids

  # For a private endpoint, give node_labeler subnet_ids and security_group_ids instead.
  endpoint_public_access                   = true
  enable_cluster_creator_admin_permissions = true

  addons = {
    coredns    = {}
    kube-proxy = {}
    vpc-cni    = { before_compute = true }
  }

  # The cluster's tags exist before any group does, and stay when a group is replaced.
  # A pool-name is a key of the two maps below, without the suffix that Terraform adds to the group's name.
  cluster_tags = {
    "node-labeler:roles"        = "@pool-name"
    "node-labeler:labels:batch" = "if:pool-name=batch team=data"
    "node-labeler:taints:batch" = "if:pool-name=batch dedicated=batch:NoSchedule"
  }

  eks_managed_node_groups = {
    batch = { instance_types = ["m6i.large"] }
  }

  self_managed_node_groups = {
    web = { instance_type = "m6i.large" }
  }
}

provider "kubernetes" {
  host                   = module.eks.cluster_endpoint
  cluster_ca_certificate = base64decode(module.eks.cluster_certificate_authority_data)

  exec {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = "aws"
    args        = ["eks", "get-token", "--cluster-name", module.eks.cluster_name]
  }
}

module "rbac" {
  source = "../../modules/rbac"

  # Terraform may write to the cluster only once its own access entry exists.
  depends_on = [module.eks]
}

module "node_labeler" {
  source = "../.."

  cluster_name = module.eks.cluster_name
  package_dir  = var.package_dir
  tags         = { team = "platform" }
}

module "groups" {
  source = "../../modules/group"

  hook_name = module.node_labeler.hook_name

  # With only a name, a group gets the hook and no tags.
  groups = {
    batch = { name = module.eks.eks_managed_node_groups["batch"].node_group_autoscaling_group_names[0] }
    web   = { name = module.eks.self_managed_node_groups["web"].autoscaling_group_name }
  }

  # No instance should wait on a hook while the functions cannot label its Node.
  depends_on = [module.rbac]
}
