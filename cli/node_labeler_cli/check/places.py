"""Where each tool keeps the labels that it hands to a kubelet."""

from collections.abc import Sequence
from enum import Enum

from node_labeler_cli.check.tree import Computed, Map, PlacedText, Seq, Tree, members


class Platform(Enum):
    """Decides how a fix is written. User data belongs to the document that holds it."""

    EKSCTL = "eksctl"
    KARPENTER = "Karpenter"
    CLUSTER_API = "Cluster API"
    CLOUDFORMATION = "CloudFormation"
    TERRAFORM = "Terraform"


class LabelEffect(Enum):
    KUBELET = "The kubelet would exit at start-up, and the node would never join."
    AGENT = "The k3s or RKE2 agent would exit at start-up, and the node would never join."
    EKSCTL = "eksctl would reject the config; older versions pass it to a kubelet that exits."
    MANAGED = (
        "EKS hands these labels to the kubelet, so the node group would be refused or its nodes never join."
    )
    PROVISIONER = "This version of Karpenter would reject the Provisioner."


NOT_CONFIG = frozenset(
    {
        "description",
        "Description",
        "ConstraintDescription",
        "annotations",
        "error_message",
        "sensitive_values",
    }
)
_CONTROLLERS = ("DaemonSet", "Deployment", "StatefulSet", "ReplicaSet", "Job", "CronJob")
WORKLOADS = frozenset({*_CONTROLLERS, "Pod", "CustomResourceDefinition"})
"""In these kinds, a --node-labels flag belongs to some other program than a kubelet."""
ARGUMENT_LISTS = frozenset({"flags", "args", "command", "kubelet-arg", "kubelet-arg+"})
USER_DATA = frozenset(
    {"user_data", "user_data_base64", "userData", "UserData", "kubelet_extra_args", "bootstrap_extra_args"}
)


def holds_groups(key: str) -> bool:
    """Say whether Terraform modules keep managed node groups under a name like this."""
    return key.endswith(("node_groups", "node_group_defaults")) and "self_managed" not in key


def may_hide_labels(path: Sequence[str]) -> bool:
    return bool(path) and (path[-1] in USER_DATA or holds_groups(path[-1]))


def platform_of(tree: Tree) -> Platform | None:
    if not isinstance(tree, Map):
        return None
    group = tree.text("apiVersion").partition("/")[0]
    if group == "eksctl.io" or tree.get("nodeGroups", "managedNodeGroups"):
        return Platform.EKSCTL
    if group.startswith("karpenter."):
        return Platform.KARPENTER
    if group.endswith("cluster.x-k8s.io"):
        return Platform.CLUSTER_API
    if isinstance(tree.get("resource", "module"), Map):
        return Platform.TERRAFORM
    resources = [each for _, each in members(tree.get("Resources")) if isinstance(each, Map)]
    return Platform.CLOUDFORMATION if any("::" in each.text("Type") for each in resources) else None


def kind_of(tree: Map) -> str:
    """Return the kind of an object, a resource or a module, or "" if it states none."""
    if "node-group" in tree.text("source") and "self-managed" not in tree.text("source"):
        return "node-group module"
    if tree.get("apiVersion"):
        return tree.text("kind")
    return tree.text("Type") if tree.get("Properties") else ""


def effect_at(kind: str, path: Sequence[str]) -> LabelEffect | None:
    """Return what a refused label does here, or None if no kubelet gets it. `path` has no list indices."""
    match kind, path:
        case _, [*_, "node-label" | "node-label+"] | [*_, "agentConfig", "nodeLabels"]:
            return LabelEffect.AGENT
        case _, [*_, "node-labels"]:
            return LabelEffect.KUBELET
        case ("Cluster", ["nodes", "labels"]) | ("Simple", ["options", "k3s", "nodeLabels", "label"]):
            return LabelEffect.KUBELET  # These are kind's and k3d's.
        case "ClusterConfig" | "", [*_, "nodeGroups" | "managedNodeGroups", "labels"]:
            return LabelEffect.EKSCTL
        case "Provisioner", [*_, "spec", "labels"]:
            return LabelEffect.PROVISIONER
        case (
            ("AWSManagedMachinePool", [*_, "spec", "labels"])
            | ("AWS::EKS::Nodegroup", [*_, "Properties", "Labels"])
            | ("node-group module", ["module", _, "labels" | "kubernetes_labels"])
            | (_, ["resource", "aws_eks_node_group", _, "labels"])
        ):
            return LabelEffect.MANAGED
        case _, [*_, "labels" | "k8s_labels"] if any(map(holds_groups, path[-4:-1])):
            return LabelEffect.MANAGED
    return None


def split_flags(tree: Map | Seq) -> list[Tree]:
    """Return the label lists that are written apart from their flag, as a `value` or as the next item."""
    if isinstance(tree, Map):
        value, name = tree.get("value", "valueFrom"), tree.text("name", "path").rpartition("/")[2]
        if value is None or name != "node-labels":
            return []
        return [value if tree.get("value") else Computed(tree.pairs[0][0], [])]
    flags = {"--node-labels", "--node-label"}
    return [
        after
        for item, after in zip(tree.items, tree.items[1:], strict=False)
        if isinstance(item, PlacedText) and item.value in flags
    ]
