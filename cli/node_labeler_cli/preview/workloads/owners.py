"""Name the workload that a pod belongs to. The pod alone tells, so this needs no right to read its owners."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

from node_labeler.kube.api import Json

TEMPLATE_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob")
"""These are read for their templates, so they are known even while they have no pod."""
LONGEST_RUN = timedelta(days=30)
"""A CronJob's pod is taken to start within this time of when its Job was due."""


class Name(NamedTuple):
    kind: str
    namespace: str
    name: str


def workload_of(pod: Json) -> Name:
    metadata = pod["metadata"]
    owner = next((each for each in metadata.get("ownerReferences", []) if each.get("controller")), None)
    kind, name = (owner["kind"], owner["name"]) if owner else ("Pod", metadata["name"])
    # A Deployment and a CronJob each name what they make after themselves, with a suffix that can be checked.
    parent, _, suffix = name.rpartition("-")
    if kind == "ReplicaSet" and parent and suffix == metadata.get("labels", {}).get("pod-template-hash"):
        kind, name = "Deployment", parent
    elif kind == "Job" and parent and _is_due_minute(suffix, metadata["creationTimestamp"]):
        kind, name = "CronJob", parent
    return Name(kind, metadata["namespace"], name)


def _is_due_minute(suffix: str, created: str) -> bool:
    """Say whether the suffix counts the minutes from 1970 to about when the pod was made. No date does."""
    if not re.fullmatch(r"[0-9]{8}", suffix):
        return False
    return abs(datetime.fromisoformat(created).timestamp() - 60 * int(suffix)) <= LONGEST_RUN.total_seconds()
