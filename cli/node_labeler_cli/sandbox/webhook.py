"""A mutating admission webhook that the real API server calls for the labeler's updates to Nodes."""

import json
import socket
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial

from node_labeler_cli.sandbox.authenticator import LABELER
from node_labeler_cli.sandbox.certificates import Authority
from node_labeler_cli.sandbox.cluster import NODES, ApiRefusal, Json, SandboxCluster
from node_labeler_cli.sandbox.control_plane import encode
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.server import HttpReply, HttpRequest, Server, json_reply

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


@contextmanager
def mutating_webhook(
    cluster: SandboxCluster,
    *,
    drop_labels: Collection[str],
    drop_taints: Collection[str],
    selector: Mapping[str, str],
    down: bool,
    spare_dry_runs: bool,
) -> Iterator[None]:
    name = f"webhook-{uuid.uuid4().hex[:8]}"
    authority = Authority()
    with ExitStack() as stack:
        # A port that is bound but not listening refuses connections, and nothing else can take it.
        closed = stack.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))
        closed_url = f"https://127.0.0.1:{closed.getsockname()[1]}"
        server = Server(
            partial(_review, drop_labels, drop_taints, spare_dry_runs), authority.server().server_context()
        )
        stack.callback(server.stop)

        main = _webhook(name, "UPDATE", closed_url if down else server.url, authority, selector)
        main["matchConditions"] = [
            {"name": "labeler", "expression": f"'{LABELER}' in request.userInfo.groups"}
        ]
        # The API server loads a configuration whole, so a refused probe shows that both are in force.
        probe = _webhook(f"probe-{name}", "CREATE", closed_url, authority, {name: "probe"})
        cluster.request("POST", CONFIGURATIONS, {"metadata": {"name": name}, "webhooks": [main, probe]})
        try:
            wait_for(lambda: _refuses_probe(cluster, name), "the webhook")
            yield
        finally:
            cluster.request("DELETE", f"{CONFIGURATIONS}/{name}")
            wait_for(lambda: not _refuses_probe(cluster, name), "the webhook to go")


def _webhook(name: str, operation: str, url: str, authority: Authority, selector: Mapping[str, str]) -> Json:
    return {
        "name": f"{name}.sandbox.invalid",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "clientConfig": {"url": url, "caBundle": encode(authority.certificate)},
        "objectSelector": {"matchLabels": dict(selector)},
        "rules": [
            {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["nodes"], "operations": [operation]}
        ],
    }


def _refuses_probe(cluster: SandboxCluster, name: str) -> bool:
    try:
        cluster.request(
            "POST", f"{NODES}?dryRun=All", {"metadata": {"name": name, "labels": {name: "probe"}}}
        )
    except ApiRefusal as refusal:
        if f"probe-{name}" not in refusal.message:
            raise
        return True
    return False


def _review(
    labels: Collection[str], taints: Collection[str], spare_dry_runs: bool, request: HttpRequest
) -> HttpReply:
    review = json.loads(request.body)
    asked = review.pop("request")
    review["response"] = {"uid": asked["uid"], "allowed": True}
    patch = _removals(asked["object"], labels, taints)
    if patch and not (spare_dry_runs and asked.get("dryRun")):
        review["response"] |= {"patchType": "JSONPatch", "patch": encode(json.dumps(patch))}
    return json_reply(review, {"Content-Type": "application/json"})


def _removals(node: Json, labels: Collection[str], taints: Collection[str]) -> list[Json]:
    paths = [
        f"/metadata/labels/{key.replace('/', '~1')}"
        for key in node["metadata"].get("labels", {})
        if key in labels
    ]
    paths += [
        f"/spec/taints/{index}"
        for index, taint in enumerate(node["spec"].get("taints", []))
        if taint["key"] in taints
    ]
    # The last goes first, so that each removal leaves the other indexes as they were.
    return [{"op": "remove", "path": path} for path in reversed(paths)]
