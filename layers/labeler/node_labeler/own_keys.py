"""The labeler's own keys on a Node: the markers, the ledger, the fact labels, the gate and the pause.

A marker is a label under node-restriction.kubernetes.io, which a kubelet cannot change. Each Node label
becomes a label on the Node's metrics, so only a key that a kubelet cannot change gets one. The others are
listed in one annotation, the ledger. A kubelet can forge that, so it is believed only about keys that the
kubelet could remove anyway. Both stay on Nodes across releases, so their formats must never change.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import lru_cache

from node_labeler.model import MOST_NODES, Kind, Node, Owner, Slot, kubelet_may_set

MARKER_PREFIX = "owned.node-restriction.kubernetes.io/"
LEDGER = "node-labeler/owned"
FACT_PREFIX = "node-restriction.kubernetes.io/"
FACTS = ("instance-profile", "group", "capacity-type")
GATE = "startup-taint.cluster-autoscaler.kubernetes.io/node-labeler"
PAUSE = FACT_PREFIX + "node-labeler"
PAUSED = "paused"
FOUND = "found"
"""As a marker's value, this says that the taint was on the Node before a tag named it."""
SEAL = Slot("labelled", Kind.SEAL)
"""The slot of the marker that a Node gets if no key of its needs one. It shows that the Node is not new."""
LONGEST_LEDGER = 64 * 1024
"""Tags cannot name enough keys to fill this, so a longer ledger is not ours."""

_SECTIONS = {Kind.LABEL: "labels", Kind.ANNOTATION: "annotations"}

Ledger = Mapping[Slot, str]
"""The source of each key that is ours."""


def is_gated(node: Node) -> bool:
    return any(taint.key == GATE for taint in node.taints)


def is_paused(node: Node) -> bool:
    return node.labels.get(PAUSE, "").lower() == PAUSED


@lru_cache(maxsize=2 * MOST_NODES)
def marker(slot: Slot) -> str:
    """Return the key of the label that records who gave this slot's value."""
    match slot.kind:
        case Kind.MARKER:
            return slot.key
        case Kind.LABEL | Kind.TAINT:
            parts = [slot.kind, slot.key, slot.effect]
        case Kind.SEAL | Kind.ANNOTATION:
            parts = [Kind.TAINT, slot.key, slot.kind]
    digest = hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()
    return MARKER_PREFIX + digest[:32]


def markers_on(node: Node) -> dict[str, str]:
    return {key: owner for key, owner in node.labels.items() if key.startswith(MARKER_PREFIX)}


def is_serving(node: Node) -> bool:
    """Say whether pods may depend on the Node. EKS and Karpenter can put the gate on one that is running."""
    return not is_gated(node) or bool(markers_on(node))


def is_marked_as_host(node: Node) -> bool:
    return Owner.HOST in node.labels.values() and Owner.HOST in markers_on(node).values()


def belongs_in_ledger(slot: Slot) -> bool:
    """Say whether a kubelet could change this key anyway, so that a forged record gains it nothing."""
    if slot.kind is Kind.ANNOTATION:
        return slot.key != LEDGER
    return slot.kind is Kind.LABEL and kubelet_may_set(slot.key)


def ledger_on(node: Node) -> Ledger:
    """Read the Node's ledger. Whatever is malformed counts as absent, so that it removes nothing."""
    text = node.annotations.get(LEDGER, "")
    return _parse(text) if 0 < len(text) <= LONGEST_LEDGER else {}


def spell_ledger(ledger: Ledger) -> str | None:
    """Return the annotation's value, or None if there is nothing to list."""
    sections: dict[str, dict[str, list[str]]] = {}
    for slot, owner in sorted(ledger.items()):
        sections.setdefault(_SECTIONS[slot.kind], {}).setdefault(owner, []).append(slot.key)
    return json.dumps(sections, separators=(",", ":"), sort_keys=True) if ledger else None


@lru_cache(maxsize=256)
def _parse(text: str) -> Ledger:
    try:
        sections = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    ledger = {}
    for kind, name in _SECTIONS.items():
        for owner in Owner:
            for key in _keys_listed(sections, name, owner):
                if belongs_in_ledger(Slot(key, kind)):
                    ledger[Slot(key, kind)] = owner.value
    return ledger


def _keys_listed(sections: object, name: str, owner: Owner) -> Iterator[str]:
    by_owner = sections.get(name) if isinstance(sections, dict) else None
    keys = by_owner.get(owner) if isinstance(by_owner, dict) else None
    if isinstance(keys, list):
        yield from (key for key in keys if isinstance(key, str))
