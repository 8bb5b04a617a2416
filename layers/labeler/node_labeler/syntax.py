"""What Kubernetes accepts as a label's key and value. Taints follow the same rules."""

import re
from functools import lru_cache

ROLE_PREFIX = "node-role.kubernetes.io/"
MAX_NAME = 63
KUBELET_LABELS = frozenset(
    {
        *(f"kubernetes.io/{name}" for name in ("hostname", "os", "arch")),
        *(f"beta.kubernetes.io/{name}" for name in ("os", "arch", "instance-type")),
        *(f"topology.kubernetes.io/{name}" for name in ("zone", "region")),
        *(f"failure-domain.beta.kubernetes.io/{name}" for name in ("zone", "region")),
    }
)

_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
_NAME_RULE = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"


def key_problem(key: str) -> str | None:
    prefix, slash, name = key.rpartition("/")
    if slash and (len(prefix) > 253 or not all(_DNS_LABEL.fullmatch(part) for part in prefix.split("."))):
        return f"the prefix {prefix!a} is not valid; use a lower-case DNS name such as example.com"
    if not _NAME.fullmatch(name):
        return f"the name {name!a} is not valid; use {_NAME_RULE}"
    return None


def value_problem(value: str) -> str | None:
    if value and not _NAME.fullmatch(value):
        return f"the value {value!a} is not valid; use {_NAME_RULE}"
    return None


@lru_cache(maxsize=4096)
def kubelet_may_set(key: str) -> bool:
    """Say whether NodeRestriction lets a kubelet set, change or remove this label of its own Node."""
    prefix, slash, _ = key.partition("/")
    domain = f".{prefix}"
    if not slash or not domain.endswith((".kubernetes.io", ".k8s.io")):
        return True
    return domain.endswith((".kubelet.kubernetes.io", ".node.kubernetes.io")) or key in KUBELET_LABELS
