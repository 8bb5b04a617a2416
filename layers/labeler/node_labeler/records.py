"""The labeler's own keys on a Node: ownership markers, fact labels, the gate and the pause.

Markers are labels under node-restriction.kubernetes.io because a kubelet can forge annotations,
but cannot change these. Markers stay on Nodes across releases, so the digest must never change.
"""

import hashlib
from functools import lru_cache

from node_labeler.decide.ledger import ledger_on
from node_labeler.model import Node, Owner, Slot

MARKER_PREFIX = "owned.node-restriction.kubernetes.io/"
FACT_PREFIX = "node-restriction.kubernetes.io/"
FACTS = ("instance-profile", "group", "capacity-type")
GATE = "startup-taint.cluster-autoscaler.kubernetes.io/node-labeler"
PAUSE = FACT_PREFIX + "node-labeler"
PAUSED = "paused"
FOUND = "found"
"""As a marker's value, this says that the taint was on the Node before a tag named it."""


@lru_cache(maxsize=4096)
def marker(slot: Slot) -> str:
    key, effect = slot
    kind = "taint" if effect else "label"
    return MARKER_PREFIX + hashlib.sha256(f"{kind}\n{key}\n{effect}".encode()).hexdigest()[:32]


def markers_on(node: Node) -> dict[str, str]:
    return {key: owner for key, owner in node.labels.items() if key.startswith(MARKER_PREFIX)}


def owner_of(node: Node, slot: Slot) -> str | None:
    """Name the source that gave the Node this key, or return None if the key is not ours."""
    owner = node.labels.get(marker(slot), ledger_on(node).get(slot))
    return None if owner == FOUND else owner


def is_recorded(node: Node, slot: Slot) -> bool:
    """Say whether the labeler has given the Node this key, or found it there."""
    return marker(slot) in node.labels or slot in ledger_on(node)


def is_marked_as_host(node: Node) -> bool:
    return Owner.HOST in node.labels.values() and Owner.HOST in markers_on(node).values()


def was_labelled(node: Node) -> bool:
    return bool(markers_on(node) or ledger_on(node))


def holdings(node: Node) -> frozenset[tuple[Slot, str]]:
    """Return all that a labeler has put on the Node. If this changes, another run has written the Node."""
    ledger = ledger_on(node)
    return frozenset(
        (slot, entry.value)
        for slot, entry in node.all_entries.items()
        if entry.key.startswith(MARKER_PREFIX) or marker(slot) in node.labels or slot in ledger
    )


def is_gated(node: Node) -> bool:
    return any(taint.key == GATE for taint in node.taints)


def is_paused(node: Node) -> bool:
    return node.labels.get(PAUSE, "").lower() == PAUSED
