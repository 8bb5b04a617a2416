"""What `install` found in the account and the cluster, as plain data."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from node_labeler.model import Access
from node_labeler_cli.install.installations import Installations


class Presence(Enum):
    """Whether something exists under the name that `install` gives it, and who made it."""

    MISSING = auto()
    OURS = auto()
    THEIRS = auto()
    DENIED = auto()


class DefaultRoute(Enum):
    NONE = "no default route"
    INTERNET_GATEWAY = "a default route to an internet gateway, which Lambda cannot use"
    WAY_OUT = "a default route that Lambda can use"


@dataclass(frozen=True, kw_only=True)
class SubnetFacts:
    id: str
    zone: str
    route: DefaultRoute
    takes_functions: bool
    """Lambda needs a free IPv4 address, in one of the region's own zones."""


@dataclass(frozen=True, kw_only=True)
class NetworkFacts:
    vpc_id: str
    subnets: Mapping[str, SubnetFacts]
    endpoints: Collection[str]
    """The services that have an interface endpoint under their usual name, such as ec2."""
    unknown_ids: Sequence[str]
    """The subnets and security groups that were named, and that do not exist."""


@dataclass(frozen=True, kw_only=True)
class NodeFacts:
    """Where the Nodes' instances run."""

    vpc_ids: Collection[str]
    subnet_ids: Collection[str]
    shared_security_groups: Collection[str]


@dataclass(frozen=True, kw_only=True)
class EksFacts:
    vpc_id: str
    subnet_ids: Sequence[str]
    security_group: str
    is_public: bool
    is_private: bool
    admits_everyone: bool
    takes_access_entries: bool


@dataclass(frozen=True, kw_only=True)
class OffEksFacts:
    own_access: Access
    """How the operator reaches the cluster."""
    secret: Presence
    """The secret that KubeconfigSecret names, or else the one that `install` would make."""
    keeps_token: bool
    """Whether `install` looks after that secret. Otherwise the operator does."""
    stored_access: Access | None
    """What our secret holds, if it can be used."""
    account_uid: str | None
    """The ServiceAccount's uid, if it exists."""
    may_make_token: bool


@dataclass(frozen=True, kw_only=True)
class RbacFacts:
    to_apply: Sequence[str]
    """The titles of the objects that are missing or differ."""
    refusal: str | None
    """What the API server said, if it would not let us apply one."""


@dataclass(frozen=True, kw_only=True)
class Discovery:
    now: datetime
    installations: Installations
    cluster: EksFacts | OffEksFacts
    nodes: NodeFacts
    network: NetworkFacts | None
    """None if the functions need no VPC, or if it is not known which."""
    rbac: RbacFacts
    bucket_name: str
    bucket: Presence
    concurrency_quota: int
    denied_writes: Sequence[str] | None
    """The IAM actions that the operator lacks, or None if IAM would not say."""
