# What the functions may do in the cluster. A test holds this equal to manifests/rbac.yaml.

resource "kubernetes_cluster_role_v1" "this" {
  metadata {
    name = "node-labeler"
  }

  rule {
    api_groups = [""]
    resources  = ["nodes"]
    verbs      = ["get", "list", "watch", "patch"]
  }
}

resource "kubernetes_cluster_role_binding_v1" "this" {
  metadata {
    name = "node-labeler"
  }

  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = "node-labeler"
  }

  subject {
    api_group = "rbac.authorization.k8s.io"
    kind      = "Group"
    name      = "node-labeler"
  }

  depends_on = [kubernetes_cluster_role_v1.this]
}

# Events about Nodes live in the default namespace.
resource "kubernetes_role_v1" "this" {
  metadata {
    name      = "node-labeler"
    namespace = "default"
  }

  rule {
    api_groups = [""]
    resources  = ["events"]
    verbs      = ["create"]
  }
}

resource "kubernetes_role_binding_v1" "this" {
  metadata {
    name      = "node-labeler"
    namespace = "default"
  }

  role_ref {
    api_group = "rbac.authorization.k8s.io"
    kind      = "Role"
    name      = "node-labeler"
  }

  subject {
    api_group = "rbac.authorization.k8s.io"
    kind      = "Group"
    name      = "node-labeler"
  }

  depends_on = [kubernetes_role_v1.this]
}
