"""Read, watch and patch Nodes."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from urllib.parse import quote

from node_labeler.decide.plan import Plan
from node_labeler.kube.api import Api, Json, Request
from node_labeler.kube.errors import Stale
from node_labeler.kube.patches import guarded_patch, merge_patch
from node_labeler.model import Entry, Node, Notice
from node_labeler.reasons import Failure, Reason
from node_labeler.timing import Backoff, Deadline

PATH = "/api/v1/nodes"
PAGE = 500
EVENT_SECONDS = 2
WATCH_SECONDS = 60
"""A watch is renewed this often, since a dead connection looks the same as a quiet one."""
WATCH_RETRY = Backoff(first=0.05, longest=2)

NodeNews = tuple[Node, bool] | Exception
"""A Node that changed and whether it still exists, or the error that ended the watch."""


@dataclass(frozen=True, slots=True)
class Listing:
    nodes: Sequence[Node]
    version: str


class Nodes:
    def __init__(self, api: Api) -> None:
        self._api = api
        self.user = ""
        """The person whose writes these are. Their Events say so, unlike the functions'."""

    def vpc_id(self, deadline: Deadline) -> str:
        return self._api.vpc_id(deadline)

    def all(self, deadline: Deadline) -> Listing:
        try:
            return self._list({}, deadline)
        except Stale:  # The snapshot expired between two pages.
            return self._list({}, deadline)

    def named(self, names: Sequence[str], deadline: Deadline) -> Listing:
        """List only the Nodes with these names, so that a launch need not list the whole cluster.

        The listing has the version of the first read, so a watch that starts from it misses nothing.
        """
        listings = [self._list(_selector(name), deadline) for name in names]
        return Listing([node for listing in listings for node in listing.nodes], listings[0].version)

    def get(self, name: str, deadline: Deadline) -> Node | None:
        try:
            return _node(self._api.call(Request("GET", _path(name)), deadline))
        except Stale:
            return None

    def follow(
        self, version: str, names: Sequence[str], until: Deadline, deliver: Callable[[NodeNews], None]
    ) -> Callable[[], None]:
        """Watch these names in the background, or every Node if there are none.

        Return a function that stops the watch.
        """
        stop: Future[None] = Future()

        def relay(name: str) -> None:
            try:
                for change in self.watch(version, until, name=name, stop=stop):
                    deliver(change)
            except Exception as error:  # noqa: BLE001 - the receiver reports or raises it.
                deliver(error)

        # A field selector can name only one Node.
        for name in names or [""]:
            threading.Thread(target=relay, args=[name], daemon=True).start()
        return lambda: stop.set_result(None)

    def watch(
        self, version: str, until: Deadline, *, name: str = "", stop: Future[None] | None = None
    ) -> Iterator[tuple[Node, bool]]:
        """Yield each Node that changes after `version`, and whether it still exists.

        If this raises `Stale`, the caller must list the Nodes again.
        """
        waits = WATCH_RETRY.pauses()
        interrupted = False
        while not until.passed and not (stop and stop.done()):
            window = until.within(WATCH_SECONDS)
            query: dict[str, str | int] = {
                **_selector(name),
                "watch": "true",
                "resourceVersion": version,
                "allowWatchBookmarks": "true",
                "timeoutSeconds": math.ceil(window.left) + 1,
            }
            try:
                for event in self._api.stream(Request("GET", PATH, query), window, stop):
                    if event["type"] == "ERROR":
                        raise Stale(event["object"].get("code", 410), event["object"].get("message", ""))
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        yield _node(event["object"]), event["type"] != "DELETED"
                interrupted = True
            except Stale:
                raise
            except Failure as failure:
                # An outage is worth waiting out, and a restarted server says 403 until it has loaded RBAC.
                if failure.reason is not Reason.CLUSTER_UNREACHABLE and not interrupted:
                    raise
                interrupted = True
            if not window.passed:
                until.sleep(next(waits))

    def patch(
        self,
        plan: Plan,
        deadline: Deadline,
        *,
        contended: bool = False,
        dry_run: bool = False,
        retry: bool = True,
    ) -> Node:
        """Return the Node as admission left it. Raises `Stale` if the Node is not as it was read."""
        query = {"fieldManager": "node-labeler"} | ({"dryRun": "All"} if dry_run else {})

        def send(body: Json | list[Json]) -> Node:
            return _node(
                self._api.call(Request("PATCH", _path(plan.node.name), query, body), deadline, retry=retry)
            )

        # A kubelet can fill or empty its annotations at will, so labels and taints must be written even if
        # the annotations cannot be.
        if contended:
            node = send(guarded_patch(plan))
            if plan.annotations:
                with suppress(Failure):
                    annotated = send({"metadata": {"uid": node.uid, "annotations": plan.annotations}})
                    return replace(node, annotations=annotated.annotations)
            return node
        try:
            return send(merge_patch(plan))
        except Failure as failure:
            if failure.reason is not Reason.FORBIDDEN or not plan.annotations:
                raise
        return send(merge_patch(plan, annotations=False))

    def announce(self, plan: Plan, now: datetime, deadline: Deadline) -> None:
        """Post the Event that `kubectl describe node` shows for a write."""
        kind = "Warning" if plan.warning else "Normal"
        event = {"metadata": {"generateName": "node-labeler-"}, "type": kind, "reason": Reason.LABELED.value}
        said = [self.user and f"Applied by {self.user}:", plan.warning, "; ".join(map(str, plan.changes))]
        self._post(event, plan.node, " ".join(filter(None, said)), now, deadline)

    def warn(self, notice: Notice, now: datetime, deadline: Deadline) -> None:
        """Post a Warning Event, unless it is still there from an earlier sweep."""
        event = {"metadata": {"name": notice.name}, "type": "Warning", "reason": notice.reason.value}
        with suppress(Stale):
            self._post(event, notice.node, notice.message, now, deadline)

    def _post(self, event: Json, node: Node, message: str, now: datetime, deadline: Deadline) -> None:
        stamp = now.strftime("%Y-%m-%dT%H:%M:%SZ")
        body = {
            **event,
            "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid},
            "message": message[:1024],
            "source": {"component": "node-labeler"},
            "firstTimestamp": stamp,
            "lastTimestamp": stamp,
            "count": 1,
        }
        request = Request("POST", "/api/v1/namespaces/default/events", body=body)
        self._api.call(request, deadline.within(EVENT_SECONDS), retry=False)

    def _list(self, selector: dict[str, str], deadline: Deadline) -> Listing:
        nodes: list[Node] = []
        version = ""
        for page in self._api.pages(PATH, {**selector, "limit": PAGE}, deadline):
            nodes += map(_node, page.pop("items") or [])
            version = page["metadata"]["resourceVersion"]
        return Listing(nodes, version)


def _selector(name: str) -> dict[str, str]:
    return {"fieldSelector": f"metadata.name={name}"} if name else {}


def _path(name: str) -> str:
    return f"{PATH}/{quote(name, safe='')}"


def _node(raw: Json) -> Node:
    metadata, spec, status = raw["metadata"], raw.get("spec", {}), raw.get("status", {})
    addresses = status.get("addresses", [])
    return Node(
        name=metadata["name"],
        created=datetime.fromisoformat(metadata["creationTimestamp"]),
        uid=metadata["uid"],
        version=metadata["resourceVersion"],
        provider_id=spec.get("providerID", ""),
        addresses=tuple(each["address"] for each in addresses if each["type"] == "InternalIP"),
        labels=metadata.get("labels", {}),
        taints=tuple(
            Entry(taint["key"], taint.get("value", ""), taint["effect"], taint.get("timeAdded"))
            for taint in spec.get("taints", [])
        ),
        annotations=metadata.get("annotations", {}),
        ready=any(
            each["type"] == "Ready" and each["status"] == "True" for each in status.get("conditions", [])
        ),
    )
