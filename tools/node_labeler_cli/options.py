"""Options that several commands share."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from typer import Option


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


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
    read_cluster_tags: bool = False


GROUP_HELP = "An Auto Scaling group's name, or a managed node group's."

Cluster = Annotated[str | None, Option(metavar="NAME", envvar="NODE_LABELER_CLUSTER", help="The cluster.")]
Stack = Annotated[str | None, Option(metavar="NAME", help="The stack, if it is not node-labeler-<cluster>.")]
Profile = Annotated[str | None, Option(metavar="NAME", help="The AWS profile.")]
Region = Annotated[str | None, Option(metavar="NAME", help="The AWS region.")]
Kubeconfig = Annotated[str | None, Option(metavar="FILE", help="Connect with this, not as the functions do.")]
Context = Annotated[str | None, Option(metavar="NAME", help="Connect with this kubeconfig context.")]
VpcId = Annotated[str | None, Option(metavar="ID", help="The nodes' VPC, off EKS and with no stack.")]
ReadClusterTags = Annotated[
    bool, Option("--read-cluster-tags", help="With no stack, read the cluster's and node groups' tags too.")
]
Output = Annotated[Format, Option("--format", help="How to print the result.")]
Groups = Annotated[list[str] | None, Option(metavar="NAME", help="Only this group. Repeatable.")]
Instances = Annotated[list[str] | None, Option(metavar="ID", help="Only this instance or Node. Repeatable.")]
Evict = Annotated[bool, Option("--evict", help="Add NoExecute taints to serving Nodes too.")]
Unfold = Annotated[bool, Option("--all", help="List every instance, instead of folding like rows.")]
