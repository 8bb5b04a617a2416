"""Turn a plan into a patch. Both forms are conditional, because the taint list can only be replaced whole."""

from collections.abc import Iterable

from node_labeler.decide.plan import Plan
from node_labeler.kube.api import Json
from node_labeler.model import Entry
from node_labeler.own_keys import PAUSE, markers_on


def merge_patch(plan: Plan, *, annotations: bool = True) -> Json:
    """Return a patch that applies only if nothing on the Node has changed."""
    body: Json = {"metadata": {"resourceVersion": plan.node.version, "labels": plan.labels}}
    if annotations and plan.annotations:
        body["metadata"]["annotations"] = plan.annotations
    if plan.taints is not None:
        body["spec"] = {"taints": _taints(plan.taints)}
    return body


def guarded_patch(plan: Plan) -> list[Json]:
    """Return a patch that applies as long as the Node's identity, markers and pause are unchanged.

    A kubelet can change the resourceVersion faster than we can read and write, and so make `merge_patch` fail
    for ever. It cannot keep changing these fields. It can make its taints change, by cordoning itself, so
    those are tested only if they are written. The patch leaves out the annotations.
    """
    node = plan.node
    markers = {**dict.fromkeys(plan.markers), **markers_on(node), PAUSE: node.labels.get(PAUSE)}
    expected: Json = {
        "/metadata/uid": node.uid,
        "/spec/providerID": node.provider_id or None,
        **({} if plan.taints is None else {"/spec/taints": _taints(node.taints) or None}),
        **(
            {_label(key): owner for key, owner in markers.items()}
            if node.labels
            else {"/metadata/labels": None}
        ),
    }
    steps = [{"op": "test", "path": path, "value": value} for path, value in expected.items()]
    if not node.labels:
        steps.append({"op": "add", "path": "/metadata/labels", "value": {}})
    for key, value in plan.labels.items():
        # The label is added first, since the patch would fail if it removed a label that has gone in the
        # meantime.
        steps.append({"op": "add", "path": _label(key), "value": value or ""})
        if value is None:
            steps.append({"op": "remove", "path": _label(key)})
    if plan.taints is not None:
        steps.append({"op": "add", "path": "/spec/taints", "value": _taints(plan.taints)})
    return steps


def _label(key: str) -> str:
    return "/metadata/labels/" + key.replace("/", "~1")


def _taints(taints: Iterable[Entry]) -> list[Json]:
    spelled = (
        {"key": t.key, "value": t.value, "effect": t.effect, "timeAdded": t.time_added} for t in taints
    )
    return [{name: value for name, value in fields.items() if value} for fields in spelled]
