# node-labeler and its RBAC for a k3s, RKE2 or kubeadm cluster that already runs.
# The secret is made outside Terraform, so that the functions' credentials stay out of the state.

provider "kubernetes" {
  config_path = var.admin_kubeconfig
}

module "rbac" {
  source = "../../modules/rbac"
}

module "node_labeler" {
  source = "../.."

  cluster_name       = var.cluster_name
  package_dir        = var.package_dir
  kubeconfig_secret  = var.kubeconfig_secret
  vpc_id             = var.vpc_id
  subnet_ids         = var.subnet_ids
  security_group_ids = var.security_group_ids
}

module "groups" {
  source = "../../modules/group"

  hook_name = module.node_labeler.hook_name

  groups = {
    workers = { name = var.worker_group, roles = ["worker"] }
  }

  # No instance should wait on a hook while the functions cannot label its Node.
  depends_on = [module.rbac]
}
