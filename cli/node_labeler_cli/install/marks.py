"""How `install` marks what it makes. Nothing without the mark is ever overwritten or deleted."""

from collections.abc import Iterable, Mapping

# The key has a dot, since one that starts with "node-labeler:" would be read as a setting of the cluster.
MADE_BY_TAG = {"Key": "node-labeler.made-by", "Value": "install"}
MANAGED_BY_LABEL = {"app.kubernetes.io/managed-by": "node-labeler-install"}


def has_our_tag(tags: Iterable[Mapping[str, str]]) -> bool:
    return MADE_BY_TAG in tags


def has_our_label(labels: Mapping[str, str]) -> bool:
    return MANAGED_BY_LABEL.items() <= labels.items()
