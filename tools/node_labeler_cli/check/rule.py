"""Which labels a kubelet may give itself. Taints have no such rule."""

import re

_OWN = frozenset(
    {
        *(f"kubernetes.io/{name}" for name in ("hostname", "os", "arch")),
        *(f"beta.kubernetes.io/{name}" for name in ("os", "arch", "instance-type")),
        *(f"topology.kubernetes.io/{name}" for name in ("zone", "region")),
        *(f"failure-domain.beta.kubernetes.io/{name}" for name in ("zone", "region")),
    }
)
_DYNAMIC = re.compile(r"[$`]|\{[{%]|%[{s]|<%")


def is_dynamic(text: str) -> bool:
    """Whether a shell or a template will put something else here."""
    return bool(_DYNAMIC.search(text))


def kubelet_refuses(key: str) -> bool | None:
    """None if that depends on a part of the key that is filled in later."""
    prefix, slash, name = key.partition("/")
    if is_dynamic(prefix):
        return None
    if not slash or not _within(prefix, "kubernetes.io", "k8s.io"):
        return False
    if _within(prefix, "kubelet.kubernetes.io", "node.kubernetes.io") or key in _OWN:
        return False
    return None if is_dynamic(name) and any(own.startswith(f"{prefix}/") for own in _OWN) else True


def _within(prefix: str, *domains: str) -> bool:
    return any(prefix == domain or prefix.endswith(f".{domain}") for domain in domains)
