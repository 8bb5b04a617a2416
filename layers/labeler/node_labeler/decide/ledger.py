"""The ledger: one annotation that lists the keys of ours that need no marker label.

Each Node label becomes a label on the Node's metrics, so markers are kept for what a kubelet cannot change.
A kubelet can forge the ledger, so it is believed only about keys that the kubelet could remove anyway.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from node_labeler.model import ANNOTATION, Node, Owner, Slot
from node_labeler.syntax import kubelet_may_set

LEDGER = "node-labeler/owned"
MAX_LENGTH = 64 * 1024
"""Tags cannot name enough keys to fill this, so a longer ledger is not ours."""

_SECTIONS = {"": "labels", ANNOTATION: "annotations"}

Ledger = Mapping[Slot, str]
"""The source of each key that is ours."""


def belongs_in_ledger(slot: Slot) -> bool:
    key, effect = slot
    return key != LEDGER if effect == ANNOTATION else not effect and kubelet_may_set(key)


def ledger_on(node: Node) -> Ledger:
    """Read the Node's ledger. Whatever is malformed counts as absent, so that it removes nothing."""
    text = node.annotations.get(LEDGER, "")
    return _parse(text) if 0 < len(text) <= MAX_LENGTH else {}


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
