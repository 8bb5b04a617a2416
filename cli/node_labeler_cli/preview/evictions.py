"""Which pods a plan's NoExecute taints would evict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from node_labeler.decide.plan import Plan
from node_labeler.kube.api import Api
from node_labeler.model import Effect, Entry
from node_labeler_cli.preview.workloads.fit import Needs
from node_labeler_cli.preview.workloads.read import pods_on


@dataclass(frozen=True)
class Eviction:
    node: str
    pod: str
    after_seconds: int


def evictions(api: Api, plans: Sequence[Plan]) -> Iterator[Eviction]:
    taints = {plan.node.name: added for plan in plans if (added := _evicting_taints(plan))}
    for pod in pods_on(api, taints):
        node, metadata = pod["spec"]["nodeName"], pod["metadata"]
        delays = map(Needs.of(pod["spec"]).stays_for, taints[node])
        if finite := [delay for delay in delays if delay is not None]:
            yield Eviction(node, f"{metadata['namespace']}/{metadata['name']}", min(finite))


def _evicting_taints(plan: Plan) -> list[Entry]:
    return [c.entry for c in plan.changes if c.verb == "set" and c.entry.effect == Effect.NO_EXECUTE]
