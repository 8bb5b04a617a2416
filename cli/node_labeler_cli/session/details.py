"""Read pods, workloads and Events, a page at a time, when a preview asks for them."""

from collections.abc import Collection, Iterator

from node_labeler.kube.api import Api, Json
from node_labeler.reasons import Failure, Reason
from node_labeler_cli.errors import for_operator
from node_labeler_cli.preview.refused_writes import RefusedWrite
from node_labeler_cli.preview.workloads.fit import Needs
from node_labeler_cli.preview.workloads.owners import Name
from node_labeler_cli.session.account import NO_DEADLINE
from node_labeler_cli.terminal import count, note, warn

FEW_NODES = 50
"""Up to this many Nodes have their pods listed one by one. For more, one list of all pods is cheaper."""
PAGE = 500
PROGRESS_EVERY = 10_000
_RUNNING = "status.phase!=Succeeded,status.phase!=Failed"
_PATHS = {
    "Deployment": "/apis/apps/v1/deployments",
    "StatefulSet": "/apis/apps/v1/statefulsets",
    "DaemonSet": "/apis/apps/v1/daemonsets",
    "CronJob": "/apis/batch/v1/cronjobs",
}
_REFUSED = {Reason.REJECTED.value, Reason.FORBIDDEN.value}


class ClusterDetails:
    """The `DetailReader` of a live cluster."""

    def __init__(self, api: Api) -> None:
        self._api = api

    def pods_on(self, nodes: Collection[str]) -> Iterator[Json]:
        if not nodes:
            return
        note(f"Reading the pods on {count(len(nodes), 'Node')}...")
        selectors = [_RUNNING]
        if len(nodes) <= FEW_NODES:
            selectors = [f"{_RUNNING},spec.nodeName={name}" for name in nodes]
        number = 0
        for selector in selectors:
            for pod in self._items("/api/v1/pods", fieldSelector=selector):
                number += 1
                if number % PROGRESS_EVERY == 0:
                    note(f"Read {count(number, 'pod')} so far...")
                if pod["spec"].get("nodeName") in nodes:
                    yield pod

    def daemon_sets(self) -> dict[Name, Needs]:
        return dict(self.templates("DaemonSet"))

    def templates(self, kind: str) -> Iterator[tuple[Name, Needs]]:
        for each in self._items(_PATHS[kind]):
            metadata, spec = each["metadata"], each["spec"]
            if kind == "CronJob":
                spec = spec["jobTemplate"]["spec"]
            yield Name(kind, metadata["namespace"], metadata["name"]), Needs.of(spec["template"]["spec"])

    def refused_writes(self) -> dict[str, RefusedWrite]:
        ours = "source=node-labeler,type=Warning"
        try:
            listed = self._items("/api/v1/namespaces/default/events", fieldSelector=ours)
            events = [event for event in listed if event.get("reason") in _REFUSED]
        except Failure as failure:
            denied = "You may not list events in the namespace default."
            why = denied if failure.reason is Reason.FORBIDDEN else for_operator(failure)
            warn(f"Writes that the API server refused cannot be shown. {why}")
            return {}

        latest = {}
        for event in sorted(events, key=lambda event: event.get("lastTimestamp") or ""):
            uid = event["involvedObject"].get("uid", "")
            latest[uid] = RefusedWrite(Reason(event["reason"]), event.get("message", ""))
        return latest

    def _items(self, path: str, **query: str) -> Iterator[Json]:
        for page in self._api.pages(path, {**query, "limit": PAGE}, NO_DEADLINE):
            yield from page.pop("items") or []
