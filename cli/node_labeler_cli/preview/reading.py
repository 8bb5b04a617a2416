"""What a preview is given. The session does all the reading."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from node_labeler.decide.snapshot import Snapshot
from node_labeler.kube.api import Json
from node_labeler.settings import Settings
from node_labeler_cli.preview.refused_writes import RefusedWrite
from node_labeler_cli.preview.selection import Selection
from node_labeler_cli.preview.workloads.fit import Needs
from node_labeler_cli.preview.workloads.owners import Name


@dataclass(frozen=True)
class Reading:
    """One read of the cluster."""

    snapshot: Snapshot
    settings: Settings
    now: datetime
    instance_ids: Sequence[str]
    """The instances to decide about. Unlike a sweep's, they include some that have no Node."""
    selection: Selection
    """What the operator chose, with each group under its Auto Scaling name."""
    groups: Sequence[str]
    """The groups whose tags are judged, whether or not they have Nodes."""
    warnings: Sequence[str]
    """These tell of tags that are not read, or could not be."""
    node_pools: Sequence[str] | None = None
    """The names of the cluster's NodePools, or None if they were not read. It is empty with no Karpenter."""
    node_pools_unread: str | None = None
    """Why they could not be listed, if that is so."""


class DetailReader(Protocol):
    """Reads what is needed only for the Nodes that would change, which are not known beforehand."""

    def pods_on(self, nodes: Collection[str]) -> Iterator[Json]:
        """Yield the pods on these Nodes that have not finished. Raises `Failure` if they cannot be listed."""

    def daemon_sets(self) -> Mapping[Name, Needs]:
        """Return the needs of each DaemonSet's template. Raises `Failure` if they cannot be listed."""

    def templates(self, kind: str) -> Iterator[tuple[Name, Needs]]:
        """Yield each workload of one of the `TEMPLATE_KINDS`. Raises `Failure` if they cannot be listed."""

    def refused_writes(self) -> Mapping[str, RefusedWrite]:
        """Return the latest write that the API server refused a sweep, by the uid of its Node."""
