"""What `uninstall` finds, and what it will do about it, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from enum import Enum, auto

from node_labeler.kube.api import Json
from node_labeler.model import Entry, Group, NodeGroup
from node_labeler.settings import Settings
from node_labeler_cli.install.installations import Installations


@dataclass(frozen=True, kw_only=True)
class PoolToLeave:
    """A group or NodePool of the cluster, which will go on launching Nodes without the labeler."""

    name: str
    group: Group | None
    node_group: NodeGroup | None
    instance_tags: Mapping[str, str]
    """The tags that its next instance is expected to have."""
    own_taints: Sequence[Entry]
    """The taints that EKS or Karpenter gives its Nodes."""


@dataclass(frozen=True, kw_only=True)
class TagHolder:
    """The cluster, a managed node group or a secret, with those of its tags that are ours."""

    title: str
    arn: str
    tags: Mapping[str, str]
    is_secret: bool = False


@dataclass(frozen=True, kw_only=True)
class InKubernetes:
    admission_policy: Sequence[Json]
    rbac: Sequence[Json]
    """This ends with the ServiceAccount, if `install` made one."""
    gated_nodes: Sequence[str]
    recorded_nodes: Sequence[str]
    """The Nodes that have a marker, the ledger or the pause label."""
    may_not_delete: Sequence[str]
    may_patch_nodes: bool


@dataclass(frozen=True, kw_only=True)
class InPools:
    pools: Sequence[PoolToLeave]
    hooked: Mapping[str, Sequence[str]]
    """For each group that has our hook, the instances that wait."""
    gate_places: Sequence[str]
    """Whatever still registers Nodes with the gate."""
    tagged_groups: Sequence[str]
    unclaimed_groups: Sequence[str]
    """The groups that have tags of ours, and no sign of which cluster they are in."""
    tagged_node_groups: Sequence[TagHolder]


@dataclass(frozen=True, kw_only=True)
class Packages:
    bucket: str
    ours: int
    others: int


@dataclass(frozen=True, kw_only=True)
class Footprint:
    """All that the labeler has in one account and one cluster."""

    installations: Installations
    settings: Settings
    today: date
    others: Sequence[str]
    """The titles of the other installations that serve the cluster."""
    others_answer_hook: bool
    is_protected: bool
    """Whether the stack has termination protection."""
    is_on_eks: bool
    kubernetes: InKubernetes | None
    """This is None if --force skips the cluster."""
    in_pools: InPools
    cluster_tags: Mapping[str, str]
    tagged_cluster: TagHolder | None
    our_secret: TagHolder | None
    packages: Packages | None
    interface_patterns: Sequence[str]
    """The descriptions of the functions' network interfaces. There are none outside a VPC."""
    unread: Sequence[str]
    """Each of these says what could not be looked at, and why."""

    @property
    def is_installed(self) -> bool:
        return bool(self.installations.stack or self.installations.terraform)


class RemovalStep(Enum):
    ADMISSION_POLICY = auto()
    HOOKS = auto()
    RBAC = auto()
    GATES = auto()
    TAGS = auto()
    RECORDS = auto()
    STACK = auto()
    SECRET = auto()
    PACKAGES = auto()
    NETWORK_INTERFACES = auto()


@dataclass(frozen=True, kw_only=True)
class Removal:
    steps: Sequence[RemovalStep]
    warnings: Sequence[str]
    refusals: Sequence[str]
    """If there are any, no step is taken."""
    leaves_module: bool = False
    """Whether the operator must still destroy the Terraform module."""
