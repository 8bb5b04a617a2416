"""What a group's name and tags show about it: its owner, its purpose and its cluster. No I/O."""

import re
from collections.abc import Mapping

from node_labeler.tags.clusters import CAPA_PREFIX, clusters_named_by, stack_spelling
from node_labeler_cli.options import Snippet
from node_labeler_cli.session.groups import GroupDetails

_CONTROL_PLANE = re.compile(r"(^|[^a-z])(control-?plane|masters?|etcd)([^a-z]|$)")
_TERRAFORM = re.compile("terraform|opentofu")


def owning_tool(group: GroupDetails) -> Snippet:
    """Name the tool that seems to manage the group. The AWS CLI stands for none."""
    tags = {**group.node_group_tags, **group.tags}
    # eksctl works through CloudFormation, so it must be looked for first.
    if "alpha.eksctl.io/nodegroup-name" in tags:
        return Snippet.EKSCTL
    if any(key.startswith(CAPA_PREFIX) for key in tags):
        return Snippet.CAPA
    if "aws:cloudformation:stack-name" in tags:
        return Snippet.CLOUDFORMATION
    texts = [group.name, *tags.keys(), *tags.values()]
    if any(_TERRAFORM.search(text.lower()) for text in texts):
        return Snippet.TERRAFORM
    return Snippet.AWS_CLI


def is_made_by_kops(tags: Mapping[str, str]) -> bool:
    return "kops.k8s.io/instancegroup" in tags


def is_bastion(tags: Mapping[str, str]) -> bool:
    """kOps gives its bastions the cluster's tags, though they never join it."""
    return "k8s.io/role/bastion" in tags


def owner_deletes_hooks(group: GroupDetails) -> bool:
    """Cluster API deletes every hook that an AWSMachinePool does not list. It leaves a managed pool's."""
    return owning_tool(group) is Snippet.CAPA and not group.node_group


def is_control_plane(name: str, tags: Mapping[str, str]) -> bool:
    texts = [name]
    for key, value in tags.items():
        if "role" in key.lower():
            texts.append(f"{key} {value}")
    return any(_CONTROL_PLANE.search(text.lower()) for text in texts)


def names_cluster(tags: Mapping[str, str], cluster: str) -> bool:
    return cluster in clusters_named_by(tags) or has_discovery_tag(tags, cluster)


def has_discovery_tag(tags: Mapping[str, str], cluster: str) -> bool:
    """Say whether a group has the tag by which this cluster's Cluster Autoscaler finds it."""
    wanted = stack_spelling(f"k8s.io/cluster-autoscaler/{cluster}")
    return any(stack_spelling(key) == wanted for key in tags)
