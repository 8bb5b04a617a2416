"""List pods and DaemonSets, a page at a time."""

from collections.abc import Collection, Iterator

from node_labeler.kube.api import Api, Json
from node_labeler_cli.preview.workloads.fit import Needs
from node_labeler_cli.preview.workloads.owners import Name
from node_labeler_cli.render.output import count, note
from node_labeler_cli.session.account import NO_DEADLINE

FEW_NODES = 50
"""Up to this many Nodes have their pods listed one by one. For more, one list of all pods is cheaper."""
PAGE = 500
PROGRESS_EVERY = 10_000
_RUNNING = "status.phase!=Succeeded,status.phase!=Failed"


def pods_on(api: Api, nodes: Collection[str]) -> Iterator[Json]:
    """Yield the pods on these Nodes that have not finished."""
    if not nodes:
        return
    note(f"Reading the pods on {count(len(nodes), 'Node')}...")
    few = len(nodes) <= FEW_NODES
    selectors = [f"{_RUNNING},spec.nodeName={name}" for name in nodes] if few else [_RUNNING]
    pods = (pod for each in selectors for pod in _items(api, "/api/v1/pods", fieldSelector=each))
    for number, pod in enumerate(pods, 1):
        if number % PROGRESS_EVERY == 0:
            note(f"Read {count(number, 'pod')} so far...")
        if pod["spec"].get("nodeName") in nodes:
            yield pod


def daemon_sets(api: Api) -> dict[Name, Needs]:
    """Return the needs of each DaemonSet's template."""
    return {
        Name("DaemonSet", each["metadata"]["namespace"], each["metadata"]["name"]): Needs.of(
            each["spec"]["template"]["spec"]
        )
        for each in _items(api, "/apis/apps/v1/daemonsets")
    }


def _items(api: Api, path: str, **query: str) -> Iterator[Json]:
    for page in api.pages(path, {**query, "limit": PAGE}, NO_DEADLINE):
        yield from page.pop("items") or []
