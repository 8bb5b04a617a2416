"""Find and remove what the labeler has in Kubernetes."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from urllib.parse import quote

from node_labeler.kube.api import Api, Json, Request
from node_labeler.kube.errors import Stale
from node_labeler.kube.nodes import PATH, Nodes
from node_labeler.model import Node
from node_labeler.own_keys import GATE, LEDGER, PAUSE, is_gated, markers_on
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.install.objects import may, read_object, title_of
from node_labeler_cli.install.service_account import find_our_service_account, service_account, token_bindings
from node_labeler_cli.install.uninstall.model import InKubernetes
from node_labeler_cli.options import PolicyVersion
from node_labeler_cli.package.manifests import functions_rbac, gate_policy
from node_labeler_cli.session.account import NO_DEADLINE
from node_labeler_cli.terminal import count

ROUNDS = 5
"""A Node that changes under us is tried again, after a fresh listing, up to this many times."""

_ANY_NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": ""}}


def read_kubernetes(api: Api, nodes: Sequence[Node]) -> InKubernetes:
    admission_policy = _admission_policy(api)
    rbac = _rbac(api)
    return InKubernetes(
        admission_policy=admission_policy,
        rbac=rbac,
        gated_nodes=[node.name for node in nodes if is_gated(node)],
        recorded_nodes=[node.name for node in nodes if _without_records(node)],
        may_not_delete=[
            title_of(each) for each in [*admission_policy, *rbac] if not may(api, "delete", each)
        ],
        may_patch_nodes=may(api, "patch", _ANY_NODE),
    )


def lift_gates(api: Api, report: Callable[[str], None]) -> None:
    _patch_every_node(api, _without_gate, "the gate", report)


def delete_records(api: Api, report: Callable[[str], None]) -> None:
    _patch_every_node(api, _without_records, "the labeler's records", report)


def _admission_policy(api: Api) -> list[Json]:
    """A server may offer one object in both versions of the API, in one, or in neither."""
    for version in PolicyVersion:
        # Only the objects' names matter here, so any selector will do.
        policy, binding = gate_policy("any", version)
        if found := _existing(api, [binding, policy]):
            return found
    return []


def _rbac(api: Api) -> list[Json]:
    """List the bindings before their roles."""
    manifests = _existing(api, [*token_bindings(), *reversed(functions_rbac())])
    if find_our_service_account(api):
        manifests.append(service_account())
    return manifests


def _existing(api: Api, manifests: Iterable[Json]) -> list[Json]:
    return [manifest for manifest in manifests if read_object(api, manifest)]


def _without_gate(node: Node) -> list[Json]:
    """Return a patch that fails if the taints have moved, and that no other change to the Node can upset."""
    patch = []
    for index, taint in reversed(list(enumerate(node.taints))):
        if taint.key == GATE:
            patch.append({"op": "test", "path": f"/spec/taints/{index}/key", "value": GATE})
            patch.append({"op": "remove", "path": f"/spec/taints/{index}"})
    return patch


def _without_records(node: Node) -> Json:
    """Return a merge patch, which is empty if the Node has no record."""
    labels = list(markers_on(node))
    if PAUSE in node.labels:
        labels.append(PAUSE)
    metadata = {}
    if labels:
        metadata["labels"] = dict.fromkeys(labels)
    if LEDGER in node.annotations:
        metadata["annotations"] = {LEDGER: None}
    return {"metadata": metadata} if metadata else {}


def _patch_every_node(
    api: Api, patch_for: Callable[[Node], Json | list[Json]], what: str, report: Callable[[str], None]
) -> None:
    """End only when a fresh listing needs no patch, since admission can drop part of one and accept it."""

    def remaining() -> list[Node]:
        return [node for node in Nodes(api).all(NO_DEADLINE).nodes if patch_for(node)]

    nodes = remaining()
    for _ in range(ROUNDS):
        if not nodes:
            return
        report(f"Patching {count(len(nodes), 'Node')}")
        for node in nodes:
            path = f"{PATH}/{quote(node.name, safe='')}"
            with suppress(Stale):
                api.call(
                    Request("PATCH", path, {"fieldManager": "node-labeler"}, patch_for(node)), NO_DEADLINE
                )
        nodes = remaining()
    if nodes:
        raise CannotRun(
            f"Something keeps putting {what} back on {count(len(nodes), 'Node')}, such as {nodes[0].name}. "
            "Look for an admission webhook, a node group or a NodePool that does so."
        )
