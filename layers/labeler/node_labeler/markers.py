"""The labeler's own keys on a Node: ownership markers, fact labels and the gate.

Markers are labels under node-restriction.kubernetes.io because a kubelet can forge annotations,
but cannot touch these. They outlive releases: the digest must never change.
"""

import hashlib
from functools import lru_cache

from node_labeler.model import Node, Slot

MARKER_PREFIX = "owned.node-restriction.kubernetes.io/"
FACT_PREFIX = "node-restriction.kubernetes.io/"
FACTS = ("instance-profile", "group", "capacity-type")
GATE = "startup-taint.cluster-autoscaler.kubernetes.io/node-labeler"


@lru_cache(maxsize=4096)
def marker(slot: Slot) -> str:
    key, effect = slot
    kind = "taint" if effect else "label"
    return MARKER_PREFIX + hashlib.sha256(f"{kind}\n{key}\n{effect}".encode()).hexdigest()[:32]


def markers_on(node: Node) -> dict[str, str]:
    return {key: owner for key, owner in node.labels.items() if key.startswith(MARKER_PREFIX)}


def holdings(node: Node) -> frozenset[tuple[Slot, str]]:
    """All that a labeler has put on the Node. When it changes, another run has been there."""
    return frozenset(
        (slot, entry.value)
        for slot, entry in node.entries.items()
        if entry.key.startswith(MARKER_PREFIX) or marker(slot) in node.labels
    )


def is_gated(node: Node) -> bool:
    return any(taint.key == GATE for taint in node.taints)
