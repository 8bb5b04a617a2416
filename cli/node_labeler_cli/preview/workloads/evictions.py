"""Which pods a plan's NoExecute taints would evict."""

from collections.abc import Sequence
from dataclasses import dataclass

from node_labeler.decide.plan import Plan
from node_labeler.model import Effect, Entry
from node_labeler_cli.preview.reading import DetailReader
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.workloads.fit import Needs


@dataclass(frozen=True)
class Eviction:
    node: str
    pod: str
    after_seconds: int


def find_evictions(details: DetailReader, rows: Sequence[Row]) -> list[Eviction]:
    taints = {}
    for row in rows:
        for plan in row.outcome.plans:
            if added := _evicting_taints(plan):
                taints[plan.node.name] = added

    evictions = []
    for pod in details.pods_on(taints):
        node, metadata = pod["spec"]["nodeName"], pod["metadata"]
        delays = map(Needs.of(pod["spec"]).stays_for, taints[node])
        if finite := [delay for delay in delays if delay is not None]:
            evictions.append(Eviction(node, f"{metadata['namespace']}/{metadata['name']}", min(finite)))
    return evictions


def _evicting_taints(plan: Plan) -> list[Entry]:
    added = [change.entry for change in plan.changes if change.verb == "set"]
    return [entry for entry in added if entry.effect == Effect.NO_EXECUTE]
