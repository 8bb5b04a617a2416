"""Options that several commands share."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from typer import Option


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class PlanFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


class FailOn(StrEnum):
    INVALID = "invalid"
    UNAPPROVED = "unapproved"
    CHANGE = "change"


class CheckFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    GITHUB = "github"


class Snippet(StrEnum):
    AWS_CLI = "aws-cli"
    TERRAFORM = "terraform"
    CLOUDFORMATION = "cloudformation"
    EKSCTL = "eksctl"
    CAPA = "capa"
    JSON = "json"


class PolicyVersion(StrEnum):
    V1 = "v1"
    V1BETA1 = "v1beta1"


@dataclass(frozen=True)
class Where:
    """Which account and cluster the operator means."""

    cluster: str | None
    stack: str | None
    profile: str | None
    region: str | None
    kubeconfig: str | None = None
    context: str | None = None
    vpc_id: str | None = None
    read_cluster_tags: bool | None = None
    """None leaves it to the installation, or with none, to whether the cluster is on EKS."""


GROUP_HELP = "The name of an Auto Scaling group, or of its pool."

Cluster = Annotated[
    str | None, Option(metavar="NAME", envvar="NODE_LABELER_CLUSTER", help="The name of the cluster.")
]
Stack = Annotated[
    str | None, Option(metavar="NAME", help="The name of the stack, if it is not node-labeler-<cluster>.")
]
Profile = Annotated[str | None, Option(metavar="NAME", help="The AWS profile.")]
Region = Annotated[str | None, Option(metavar="NAME", help="The AWS region.")]
Kubeconfig = Annotated[
    str | None,
    Option(metavar="FILE", help="Connect with this kubeconfig, instead of the way the functions connect."),
]
Context = Annotated[str | None, Option(metavar="NAME", help="Connect with this kubeconfig context.")]
VpcId = Annotated[
    str | None,
    Option(metavar="ID", help="The VPC of the nodes, for a cluster that is not on EKS and has no stack."),
]
ReadClusterTags = Annotated[
    bool | None,
    Option(
        "--read-cluster-tags/--no-read-cluster-tags",
        help="Whether to read the tags of the cluster and its managed node groups when no stack is "
        "deployed. By default, they are read on EKS.",
        show_default=False,
    ),
]
Output = Annotated[Format, Option("--format", help="How to print the result.")]
Groups = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Include only this group, pool or NodePool. You can repeat this option."),
]
Instances = Annotated[
    list[str] | None,
    Option(metavar="ID", help="Include only this instance or Node. You can repeat this option."),
]
Evict = Annotated[
    bool,
    Option("--evict", help="Include NoExecute taints for Nodes in service. Adding those can evict pods."),
]
TrustInstanceTags = Annotated[
    bool,
    Option(
        "--trust-instance-tags",
        help="Include the roles and other restricted labels that only an instance's own tags give its "
        "serving Node. A node may be able to set those tags itself.",
    ),
]
Unfold = Annotated[
    bool,
    Option("--all", help="List every instance, and also the labels and taints that are already in place."),
]
