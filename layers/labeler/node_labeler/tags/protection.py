"""Keys that a tag may not set, or only with the stack's consent."""

from collections.abc import Set
from fnmatch import fnmatchcase

from node_labeler.markers import FACT_PREFIX, FACTS, GATE, MARKER_PREFIX, PAUSE, PAUSED
from node_labeler.model import Entry
from node_labeler.syntax import ROLE_PREFIX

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


def role_of(entry: Entry) -> str | None:
    """The role that kubectl would show for this key, in either of its spellings."""
    if entry.key == "kubernetes.io/role":
        return entry.value
    return entry.key.removeprefix(ROLE_PREFIX) if entry.key.startswith(ROLE_PREFIX) else None


def is_reserved(key: str) -> bool:
    return key in _RESERVED or key.startswith(MARKER_PREFIX)


def protection_problem(entry: Entry, allowed: Set[str]) -> str | None:
    if is_reserved(entry.key) or (entry.key, entry.value.lower()) == (PAUSE, PAUSED):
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
    if not why:
        return None
    return f"{entry.key} is protected: {why}; remove it, or list it in the stack's AllowProtected"


def _why_protected(key: str) -> str:
    return next((why for why, keys in _PROTECTED.items() if any(fnmatchcase(key, k) for k in keys)), "")
