"""What Kubernetes accepts as a label's key and value. Taints follow the same rules."""

import re

ROLE_PREFIX = "node-role.kubernetes.io/"
MAX_NAME = 63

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
