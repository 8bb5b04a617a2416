# A new EKS cluster from terraform-aws-modules/eks, with node-labeler and its RBAC in the same run.

module "eks" {
  source  = "terraform-aws-modules/eks/aws"
  version = "~> 21.19"

  name               = var.cluster_name
  kubernetes_version = "1.34"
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

  # Every Node gets the name of its pool as its role, unless its group asks for other roles.
  cluster_tags = { "node-labeler:roles" = "@pool" }

  eks_managed_node_groups = {
    batch = { instance_types = ["m6i.large"] }
  }

  self_managed_node_groups = {
    web = {
      instance_type = "m6i.large"
      # The module owns all of this group's tags, and would remove any that were set from outside.
      autoscaling_group_tags = { "node-labeler:roles" = "web" }
    }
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

  groups = {
    batch = {
      name   = module.eks.eks_managed_node_groups["batch"].node_group_autoscaling_group_names[0]
      roles  = ["batch"]
      labels = { team = "data" }
      taints = ["dedicated=batch:NoSchedule"]
    }
    web = {
      name = module.eks.self_managed_node_groups["web"].autoscaling_group_name
    }
  }

  # No instance should wait on a hook while the functions cannot label its Node.
  depends_on = [module.rbac]
}
