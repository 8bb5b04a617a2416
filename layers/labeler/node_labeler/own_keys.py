"""The labeler's own keys on a Node: the markers, the ledger, the fact labels, the gate and the pause.

A marker is a label under node-restriction.kubernetes.io, which a kubelet cannot change. Each Node label
becomes a label on the Node's metrics, so only a key that a kubelet cannot change gets one. The others are
listed in one annotation, the ledger. A kubelet can forge that, so it is believed only about keys that the
kubelet could remove anyway. Both stay on Nodes across releases, so their formats must never change.
"""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from node_labeler.model import ANNOTATION, MOST_NODES, Node, Owner, Slot, kubelet_may_set

MARKER_PREFIX = "owned.node-restriction.kubernetes.io/"
LEDGER = "node-labeler/owned"
FACT_PREFIX = "node-restriction.kubernetes.io/"
FACTS = ("instance-profile", "group", "capacity-type")
GATE = "startup-taint.cluster-autoscaler.kubernetes.io/node-labeler"
PAUSE = FACT_PREFIX + "node-labeler"
PAUSED = "paused"
FOUND = "found"
"""As a marker's value, this says that the taint was on the Node before a tag named it."""
MARKER = "marker"
"""A marker may outlast its key, and a digest cannot be read back. Its slot is then its own key and this."""
SEAL = ("labelled", "seal")
"""The slot of the marker that a Node gets if no key of its needs one. It shows that the Node is not new."""
LONGEST_LEDGER = 64 * 1024
"""Tags cannot name enough keys to fill this, so a longer ledger is not ours."""

_SECTIONS = {"": "labels", ANNOTATION: "annotations"}

Ledger = Mapping[Slot, str]
"""The source of each key that is ours."""


def is_gated(node: Node) -> bool:
    return any(taint.key == GATE for taint in node.taints)


def is_paused(node: Node) -> bool:
    return node.labels.get(PAUSE, "").lower() == PAUSED


@lru_cache(maxsize=2 * MOST_NODES)
def marker(slot: Slot) -> str:
    key, effect = slot
    if effect == MARKER:
        return key
    kind = "taint" if effect else "label"
    return (
        MARKER_PREFIX + hashlib.sha256(f"{kind}\n{key}\n{effect}".encode(errors="replace")).hexdigest()[:32]
    )


def markers_on(node: Node) -> dict[str, str]:
    return {key: owner for key, owner in node.labels.items() if key.startswith(MARKER_PREFIX)}


def is_serving(node: Node) -> bool:
    """Say whether pods may depend on the Node. EKS and Karpenter can put the gate on one that is running."""
    return not is_gated(node) or bool(markers_on(node))


def is_marked_as_host(node: Node) -> bool:
    return Owner.HOST in node.labels.values() and Owner.HOST in markers_on(node).values()


def belongs_in_ledger(slot: Slot) -> bool:
    key, effect = slot
    return key != LEDGER if effect == ANNOTATION else not effect and kubelet_may_set(key)


def ledger_on(node: Node) -> Ledger:
    """Read the Node's ledger. Whatever is malformed counts as absent, so that it removes nothing."""
    text = node.annotations.get(LEDGER, "")
    return _parse(text) if 0 < len(text) <= LONGEST_LEDGER else {}


def spell_ledger(ledger: Ledger) -> str | None:
    """Return the annotation's value, or None if there is nothing to list."""
    sections: dict[str, dict[str, list[str]]] = {}
    for (key, kind), owner in sorted(ledger.items()):
        sections.setdefault(_SECTIONS[kind], {}).setdefault(owner, []).append(key)
    return json.dumps(sections, separators=(",", ":"), sort_keys=True) if ledger else None


@lru_cache(maxsize=256)
def _parse(text: str) -> Ledger:
    with suppress(ValueError, RecursionError):
        if isinstance(sections := json.loads(text), dict):
            return {
                (key, kind): owner.value
                for kind, name in _SECTIONS.items()
                if isinstance(by_owner := sections.get(name), dict)
                for owner in Owner
                if isinstance(keys := by_owner.get(owner), list)
                for key in keys
                if isinstance(key, str) and belongs_in_ledger((key, kind))
            }
    return {}
