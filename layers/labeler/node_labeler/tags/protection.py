"""Keys that a tag may never set, and keys that it may set only if AllowProtected lists them."""

from collections.abc import Set
from fnmatch import fnmatchcase
from functools import lru_cache

from node_labeler.model import (
    ROLE_PREFIX,
    Entry,
    NodeGroup,
    Slot,
    key_problem,
    kubelet_may_set,
    value_problem,
)
from node_labeler.own_keys import FACT_PREFIX, FACTS, GATE, LEDGER, MARKER_PREFIX, PAUSE

CONTROL_PLANE_ROLES = frozenset({"control-plane", "controlplane", "master", "etcd"})

_RESERVED = frozenset({GATE, *(FACT_PREFIX + fact for fact in FACTS)})
_PROTECTED = {
    "it takes Nodes out of load balancers": (
        "node.kubernetes.io/exclude-from-external-load-balancers",
        "alpha.service-controller.kubernetes.io/exclude-balancer",
    ),
    "Kubernetes or its autoscaler maintains it": (
        "kubernetes.io/hostname",
        "kubernetes.io/os",
        "kubernetes.io/arch",
        "beta.kubernetes.io/*",
        "failure-domain.beta.kubernetes.io/*",
        "topology.kubernetes.io/zone",
        "topology.kubernetes.io/region",
        "node.kubernetes.io/instance-type",
        "node.kubernetes.io/windows-build",
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
        "node.kubernetes.io/unschedulable",
        "node.kubernetes.io/*-pressure",
        "node.kubernetes.io/network-unavailable",
        "node.kubernetes.io/out-of-service",
        "node.cloudprovider.kubernetes.io/*",
        "tobedeletedbyclusterautoscaler",
        "deletioncandidateofclusterautoscaler",
        "karpenter.sh/disrupted",
    ),
    "it is another agent's startup taint, and putting it back would strand the Node": (
        "*/agent-not-ready",
        "karpenter.sh/unregistered",
        "startup-taint.cluster-autoscaler.kubernetes.io/*",
        "ignore-taint.cluster-autoscaler.kubernetes.io/*",
    ),
}
_AGENTS_ANNOTATIONS = frozenset(
    {
        "alpha.kubernetes.io",
        "cluster.x-k8s.io",
        "csi.volume.kubernetes.io",
        "flannel.alpha.coreos.com",
        "k3s.io",
        "karpenter.k8s.aws",
        "karpenter.sh",
        "kubeadm.alpha.kubernetes.io",
        "network.cilium.io",
        "node.alpha.kubernetes.io",
        "projectcalico.org",
        "rke2.io",
        "storage.alpha.kubernetes.io",
        "volumes.kubernetes.io",
    }
)
"""The prefixes of the annotations that Kubernetes or a node agent maintains."""
_USERS_ANNOTATIONS = frozenset({"karpenter.sh/do-not-disrupt"})


def role_of(entry: Entry) -> str | None:
    """Return the role that kubectl would show for this key, in either of its spellings."""
    if entry.key == "kubernetes.io/role":
        return entry.value
    return entry.key.removeprefix(ROLE_PREFIX) if entry.key.startswith(ROLE_PREFIX) else None


def is_reserved(key: str) -> bool:
    return key in _RESERVED or key.startswith(MARKER_PREFIX)


def protection_problem(entry: Entry, allowed: Set[str]) -> str | None:
    if entry.annotation:
        return _annotation_problem(entry.key, allowed)
    if is_reserved(entry.key) or entry.slot == Slot.label(PAUSE):
        hint = (
            "ask for it with node-labeler:facts"
            if entry.key.removeprefix(FACT_PREFIX) in FACTS
            else "remove it"
        )
        return f"{entry.key} is the labeler's own key, which no tag can set; {hint}"
    role = role_of(entry) or ""
    spellings = {entry.key, role, ROLE_PREFIX + role} if role else {entry.key}
    if spellings & allowed:
        return None
    if role.lower() in CONTROL_PLANE_ROLES:
        why = "it marks the control plane, and can take Nodes out of load balancers"
    else:
        why = _why_protected(entry.key.lower())
    return _protected(entry.key, why) if why else None


def entries_to_copy(node_group: NodeGroup) -> tuple[Entry, ...]:
    """List the node group's own labels and taints that we may give a new Node. The rest are left to EKS."""
    # A standard AMI's kubelet registers with them. With a custom AMI, EKS adds them some seconds later.
    if not node_group.custom_ami:
        return ()
    return tuple(filter(_may_be_copied, node_group.entries))


def _may_be_copied(entry: Entry) -> bool:
    if key_problem(entry.key) or value_problem(entry.value) or protection_problem(entry, frozenset()):
        return False
    return bool(entry.effect) or kubelet_may_set(entry.key)


def _annotation_problem(key: str, allowed: Set[str]) -> str | None:
    if key == LEDGER:
        return f"{key} is the labeler's own key, which no tag can set; remove it"
    if key.rpartition("/")[0] not in _AGENTS_ANNOTATIONS or key in _USERS_ANNOTATIONS or key in allowed:
        return None
    return _protected(key, "Kubernetes or a node agent maintains it")


def _protected(key: str, why: str) -> str:
    return f"{key} is protected: {why}; remove it, or list it in the stack's AllowProtected"


@lru_cache(maxsize=4096)
def _why_protected(key: str) -> str:
    return next((why for why, keys in _PROTECTED.items() if any(fnmatchcase(key, k) for k in keys)), "")
