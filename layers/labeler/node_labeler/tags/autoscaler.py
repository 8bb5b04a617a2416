"""Cluster Autoscaler's node-template tags.

These tags are meant for the autoscaler's simulation, and another tool often writes them. So a bad one is a
warning, never an error.
"""

from collections.abc import Set

from node_labeler.model import Effect, Entry, Slot
from node_labeler.tags.entries import parse_effect, parse_label, parse_taint
from node_labeler.tags.items import BadItem, unquote
from node_labeler.tags.protection import protection_problem, role_of

PREFIX = "k8s.io/cluster-autoscaler/node-template/"
MODES = ("", "roles", "all")
"""Each mode reads all that the ones before it read."""
TOPOLOGY = "topology."
"""A group can span zones, so its one value for such a key is wrong on some of its Nodes."""


def parse_mode(value: str) -> str:
    mode = unquote(value).lower()
    if mode not in MODES:
        raise BadItem(value, "it is not a mode; use roles or all")
    return mode


def read_template_tag(key: str, value: str, mode: str, allowed: Set[str]) -> tuple[Entry | None, str | None]:
    """Return the entry to apply and a warning. Either may be None."""
    kind, _, name = key.removeprefix(PREFIX).partition("/")
    if kind in {"labels", "taints"}:
        return None, f"skipped: the tag is spelled {PREFIX}{kind[:-1]}/{name}"
    if kind not in {"label", "taint"}:
        return None, None
    if kind == "label" and ":" in value and parse_effect(value.rpartition(":")[2]):
        return None, f"skipped: its value has a taint's effect; rename it {PREFIX}taint/{name}"
    try:
        entry = (parse_label if kind == "label" else parse_taint)(f"{name}={value}")
    except BadItem as bad:
        return None, f"skipped: {bad.problem}"
    if mode == "roles" and (entry.effect or role_of(entry) is None):
        return None, None
    if problem := protection_problem(entry, allowed):
        return None, f"skipped: {problem}"
    if entry.key.startswith(TOPOLOGY):
        return None, None
    if entry.effect and not value.endswith(f":{entry.effect}"):
        return entry, f"applied, but Cluster Autoscaler ignores this spelling; write {template_tag(entry)[1]}"
    return entry, None


def slots_to_keep(key: str, value: str, mode: str, allowed: Set[str]) -> list[Slot]:
    """List the keys that a skipped tag may have given before, which the Node should keep.

    A typo in the tag must not remove its key, but a protected key must be removed.
    """
    kind, _, name = key.removeprefix(PREFIX).partition("/")
    kind, named = kind.removesuffix("s"), Entry(name, value)
    if kind not in {"label", "taint"} or protection_problem(named, allowed):
        return []
    if mode == "roles" and (kind == "taint" or role_of(named) is None):
        return []
    if kind == "label":
        return [Slot.label(name)]
    return [Slot.taint(name, effect.value) for effect in Effect]


def template_tag(entry: Entry) -> tuple[str, str]:
    """Return the tag that tells Cluster Autoscaler of this label or taint."""
    value = f"{entry.value}:{entry.effect}" if entry.effect else entry.value
    return f"{PREFIX}{entry.kind}/{entry.key}", value
