"""Which labels a kubelet may give itself. Taints have no such rule."""

import re

from node_labeler.model import KUBELET_LABELS, kubelet_may_set

_DYNAMIC = re.compile(r"[$`]|\{[{%]|%[{s]|<%")


def is_dynamic(text: str) -> bool:
    """Say whether a shell or a template will put something else here."""
    return bool(_DYNAMIC.search(text))


def kubelet_refuses(key: str) -> bool | None:
    """Say whether a kubelet refuses the key, or return None if a template would decide that."""
    prefix, _, name = key.partition("/")
    if is_dynamic(prefix):
        return None
    if kubelet_may_set(key):
        return False
    return None if is_dynamic(name) and any(own.startswith(f"{prefix}/") for own in KUBELET_LABELS) else True
