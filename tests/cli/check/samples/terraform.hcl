locals {
  common = {
    team                                = "café"
    "node-role.kubernetes.io/REFUSED-1" = "true"
  }
}

resource "aws_eks_node_group" "one" {
  labels = merge(local.common, { "kubernetes.io/REFUSED-2" = "spot" })
  tags   = { "k8s.io/cluster-autoscaler/enabled" = "true" }
  taint {
    key = "node-role.kubernetes.io/taint"
  }
}

module "eks" {
  eks_managed_node_groups = {
    two = {
      labels = { "node-role.kubernetes.io/REFUSED-3" = "" }
    }
  }
  self_managed_node_groups = {
    three = {
      // bootstrap_extra_args = "--kubelet-extra-args --node-labels=node-role.kubernetes.io/comment"
      bootstrap_extra_args = "--kubelet-extra-args \"--node-labels=n=${var.n},node-role.kubernetes.io/REFUSED-4\""
    }
  }
}

resource "aws_launch_template" "four" {
  user_data = base64encode(<<-EOT
    #!/bin/bash
    curl -sfL "$INSTALLER" | sh -s - agent \
      --node-label node-role.kubernetes.io/REFUSED-5=true
  EOT
  )
}

resource "kubernetes_labels" "five" {
  labels = { "node-role.kubernetes.io/provider" = "" }
}
