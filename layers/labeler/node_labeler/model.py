"""What the labeler knows of each AWS and Kubernetes object: its fields, and the keys that it may have."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from node_labeler.reasons import Reason

MOST_NODES = 8192
"""A cache of this size has room for something of each Node, even in the largest cluster."""
GROUP_TAG = "aws:autoscaling:groupName"
INSTANCE_ID = re.compile(r"i-[0-9a-f]{4,32}")
ENTERING_POOL = "Warmed:Pending:Wait"
WAITING = frozenset({"Pending:Wait", ENTERING_POOL})
"""The lifecycle states of an instance that waits on a launch hook."""


ROLE_PREFIX = "node-role.kubernetes.io/"
MAX_NAME = 63
KUBELET_LABELS = frozenset(
    {
        *(f"kubernetes.io/{name}" for name in ("hostname", "os", "arch")),
        *(f"beta.kubernetes.io/{name}" for name in ("os", "arch", "instance-type")),
        *(f"topology.kubernetes.io/{name}" for name in ("zone", "region")),
        *(f"failure-domain.beta.kubernetes.io/{name}" for name in ("zone", "region")),
    }
)

_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
_NAME_RULE = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"


class Effect(StrEnum):
    NO_SCHEDULE = "NoSchedule"
    PREFER_NO_SCHEDULE = "PreferNoSchedule"
    NO_EXECUTE = "NoExecute"


class Owner(StrEnum):
    """The kind of resource whose tag asked for a key."""

    GROUP = "group"
    INSTANCE = "instance"
    CLUSTER = "cluster"
    NODEGROUP = "nodegroup"
    HOST = "host"
    """The cluster's tags, where they are given to a Node that has no instance."""


class Kind(StrEnum):
    LABEL = "label"
    TAINT = "taint"
    ANNOTATION = "annotation"
    MARKER = "marker"
    """A marker that has outlasted its key. A digest cannot be read back, so its slot has the marker's key."""
    SEAL = "seal"
    """The marker that stands for no key, and only shows that the Node has been labelled."""


class Slot(NamedTuple):
    """A place on a Node that holds at most one value. Two taints may share a key, if their effects differ."""

    key: str
    kind: Kind
    effect: str = ""

    @classmethod
    def label(cls, key: str) -> "Slot":
        return cls(key, Kind.LABEL)

    @classmethod
    def taint(cls, key: str, effect: str) -> "Slot":
        return cls(key, Kind.TAINT, effect)


@dataclass(frozen=True, slots=True)
class Entry:
    """A label, a taint (which has an effect) or an annotation."""

    key: str
    value: str = ""
    effect: str = ""
    time_added: str | None = field(default=None, compare=False)
    annotation: bool = False

    @property
    def slot(self) -> Slot:
        return Slot(self.key, self.kind, self.effect)

    @property
    def kind(self) -> Kind:
        if self.annotation:
            return Kind.ANNOTATION
        return Kind.TAINT if self.effect else Kind.LABEL

    def __str__(self) -> str:
        if not self.effect:
            return f"{self.key}={self.value}"
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    created: datetime
    uid: str = ""
    version: str = ""
    provider_id: str = ""
    addresses: tuple[str, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Entry, ...] = ()
    annotations: Mapping[str, str] = field(default_factory=dict)
    ready: bool = False

    @property
    def entries(self) -> dict[Slot, Entry]:
        """Return its labels and taints."""
        labels = {Slot.label(key): Entry(key, value) for key, value in self.labels.items()}
        return labels | {taint.slot: taint for taint in self.taints}

    def value(self, slot: Slot) -> str | None:
        if slot.kind is Kind.LABEL:
            return self.labels.get(slot.key)
        if slot.kind is Kind.ANNOTATION:
            return self.annotations.get(slot.key)
        for taint in self.taints:
            if (taint.key, taint.effect) == (slot.key, slot.effect):
                return taint.value
        return None

    def entry(self, slot: Slot) -> Entry | None:
        value = self.value(slot)
        if value is None:
            return None
        return Entry(slot.key, value, slot.effect, annotation=slot.kind is Kind.ANNOTATION)

    @property
    def claimed_id(self) -> str | None:
        """Return the instance that the Node's providerID names, if it is an AWS one."""
        scheme, separator, path = self.provider_id.rpartition("://")
        last = path.rpartition("/")[2]
        return last if (scheme == "aws" or not separator) and INSTANCE_ID.fullmatch(last) else None


@dataclass(frozen=True, slots=True)
class Instance:
    id: str
    created: datetime
    launched: datetime
    """EC2's LaunchTime, which moves at each stop and start. `created` does not."""
    state: str = "running"
    dns_name: str = ""
    address: str = ""
    vpc_id: str = ""
    profile: str = ""
    capacity_type: str = "on-demand"
    tags: Mapping[str, str] = field(default_factory=dict)
    name_taken: bool = False
    """Whether the instance is outside the cluster's VPC and has the same private DNS name as one inside."""
    other_addresses: frozenset[str] = frozenset()
    """Its secondary and IPv6 addresses, on any interface. They are read only under NodeIdentity=address."""
    instance_type: str = ""
    image_id: str = ""
    zone: str = ""

    def has_address(self, address: str | None) -> bool:
        return bool(address) and (address == self.address or address in self.other_addresses)

    @property
    def gone(self) -> bool:
        return self.state in {"shutting-down", "terminated"}

    @property
    def stopped(self) -> bool:
        return self.state in {"stopping", "stopped"}

    @property
    def group_name(self) -> str | None:
        return self.tags.get(GROUP_TAG)


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    tags: Mapping[str, str] = field(default_factory=dict)
    members: Mapping[str, str] = field(default_factory=dict)
    """The lifecycle state of each instance. This is empty unless the read asked for the members."""
    has_warm_pool: bool = False
    description: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)
    """All that Auto Scaling said of the group. Only the commands keep it, and no decision reads it."""


@dataclass(frozen=True, slots=True)
class NodeGroup:
    """An EKS managed node group."""

    name: str
    tags: Mapping[str, str] = field(default_factory=dict)
    entries: tuple[Entry, ...] = ()
    """Its own labels and taints, which EKS gives to its Nodes."""
    custom_ami: bool = False
    """Whether its kubelets register without `entries`, so that EKS adds those later."""
    read_at: datetime = field(default=datetime.min.replace(tzinfo=UTC), compare=False)
    """One that was never read counts as too old to act on."""
    exists: bool = True


@dataclass(frozen=True, slots=True)
class Hook:
    name: str
    transition: str
    timeout: int
    default_result: str


@dataclass(frozen=True, slots=True)
class Action:
    """An instance's wait on our lifecycle hook."""

    group: str
    instance_id: str
    token: str | None = None
    entering_pool: bool = False
    abandons: bool = True
    """Whether the instance is terminated if the hook times out."""
    leaving_pool: bool = False
    timeout: int = 0
    """The hook's heartbeat timeout in seconds, or 0 if it is not known."""


@dataclass(frozen=True, slots=True)
class Launch:
    """News that an instance is starting, from a lifecycle event or (with no action) from EC2."""

    instance_id: str
    action: Action | None = None
    time: datetime | None = None


@dataclass(frozen=True, slots=True)
class Notice:
    """A Warning Event about a Node."""

    node: Node
    name: str
    """The Event's name, which is made from the Node and the cause.

    The API server therefore refuses a duplicate while the Event exists.
    """
    reason: Reason
    message: str


@dataclass(frozen=True, slots=True)
class Access:
    """The address of an API server, and the credentials for it."""

    server: str
    ca: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    client_pem: str | None = field(default=None, repr=False)
    server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    verify: bool = True
    vpc_id: str = ""
    secret: str = ""
    """The name of the secret that this came from, if any."""
    expires: datetime | None = None


def key_problem(key: str) -> str | None:
    """Say why Kubernetes would refuse this key of a label, a taint or an annotation."""
    prefix, slash, name = key.rpartition("/")
    if slash and (len(prefix) > 253 or not all(_DNS_LABEL.fullmatch(part) for part in prefix.split("."))):
        return f"the prefix {prefix!a} is not valid; use a lower-case DNS name such as example.com"
    if not _NAME.fullmatch(name):
        return f"the name {name!a} is not valid; use {_NAME_RULE}"
    return None


def value_problem(value: str) -> str | None:
    if value and not _NAME.fullmatch(value):
        return f"the value {value!a} is not valid; use {_NAME_RULE}"
    return None


@lru_cache(maxsize=2 * MOST_NODES)
def kubelet_may_set(key: str) -> bool:
    """Say whether NodeRestriction lets a kubelet set, change or remove this label of its own Node."""
    prefix, slash, _ = key.partition("/")
    domain = f".{prefix}"
    if not slash or not domain.endswith((".kubernetes.io", ".k8s.io")):
        return True
    return domain.endswith((".kubelet.kubernetes.io", ".node.kubernetes.io")) or key in KUBELET_LABELS
