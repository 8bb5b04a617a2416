"""The tags by which other tools say which cluster an instance or a group belongs to."""

import re
from collections.abc import Mapping

from node_labeler.settings import Settings
from node_labeler.tags.facts import NODE_GROUP_TAG

CAPA_PREFIX = "sigs.k8s.io/cluster-api-provider-aws/"
EKS_CLUSTER_TAG = "eks:cluster-name"

_IN_VALUE = (
    EKS_CLUSTER_TAG,
    "eks:eks-cluster-name",
    "aws:eks:cluster-name",
    "alpha.eksctl.io/cluster-name",
    "KubernetesCluster",
)
_IN_KEY = re.compile(rf"(?:kubernetes\.io/|{re.escape(CAPA_PREFIX)})cluster/(.+)")


def stack_spelling(cluster: str) -> str:
    """Replace the dots in a cluster's name.

    kOps gives clusters DNS names, but neither a hook's name nor ClusterName may contain dots.
    """
    return cluster.replace(".", "-")


def clusters_named_by(tags: Mapping[str, str]) -> set[str]:
    in_keys = (named[1] for key in tags if (named := _IN_KEY.fullmatch(key)))
    return set(map(stack_spelling, [*in_keys, *(tags[key] for key in _IN_VALUE if key in tags)]))


def names_this_cluster(tags: Mapping[str, str], settings: Settings) -> bool:
    return settings.cluster_name in clusters_named_by(tags)


def names_only_other_clusters(tags: Mapping[str, str], settings: Settings) -> bool:
    """Off EKS this is never so, since ClusterName need not be what the tags call the cluster."""
    named = clusters_named_by(tags)
    return bool(named) and settings.cluster_name not in named and not settings.off_eks


def node_group_named_by(group_tags: Mapping[str, str], settings: Settings) -> str | None:
    """Name a group's managed node group. An instance's tags cannot, since a node may be able to set them."""
    is_here = group_tags.get(EKS_CLUSTER_TAG, settings.cluster_name) == settings.cluster_name
    return group_tags.get(NODE_GROUP_TAG) if is_here and not settings.off_eks else None
