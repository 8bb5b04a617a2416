"""Which pods a plan's NoExecute taints would evict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from node_labeler.decide.plan import Plan
from node_labeler.kube.api import Api, Json
from node_labeler.model import Effect, Entry
from node_labeler_cli.shared.account import NO_DEADLINE

FEW_NODES = 50
_RUNNING = "status.phase!=Succeeded,status.phase!=Failed"


@dataclass(frozen=True)
class Eviction:
    node: str
    pod: str
    after_seconds: int


def evictions(api: Api, plans: Sequence[Plan]) -> Iterator[Eviction]:
    taints = {plan.node.name: added for plan in plans if (added := _evicting_taints(plan))}
    selectors = (
        [f"{_RUNNING},spec.nodeName={name}" for name in taints] if len(taints) <= FEW_NODES else [_RUNNING]
    )
    for selector in selectors:
        for page in api.pages("/api/v1/pods", {"fieldSelector": selector, "limit": 500}, NO_DEADLINE):
            for pod in page["items"]:
                node, metadata = pod["spec"].get("nodeName"), pod["metadata"]
                delays = [_delay(pod["spec"].get("tolerations", []), taint) for taint in taints.get(node, [])]
                if finite := [delay for delay in delays if delay is not None]:
                    yield Eviction(node, f"{metadata['namespace']}/{metadata['name']}", min(finite))


def _evicting_taints(plan: Plan) -> list[Entry]:
    return [c.entry for c in plan.changes if c.verb == "set" and c.entry.effect == Effect.NO_EXECUTE]


def _delay(tolerations: Sequence[Json], taint: Entry) -> int | None:
    """Return the seconds until the pod is evicted, or None if it never is.

    The first toleration that matches decides.
    """
    for each in tolerations:
        if (
            each.get("effect", "") in {"", taint.effect}
            and each.get("key", "") in {"", taint.key}
            and (each.get("operator") == "Exists" or each.get("value", "") == taint.value)
        ):
            return max(0, each["tolerationSeconds"]) if "tolerationSeconds" in each else None
    return 0
