"""The cluster as its administrator, its kubelets and its other controllers see it."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from urllib3 import HTTPHeaderDict

from node_labeler.own_keys import GATE, MARKER_PREFIX
from node_labeler_cli.sandbox import binaries
from node_labeler_cli.sandbox.authenticator import LABELER, OPERATOR
from node_labeler_cli.sandbox.control_plane import ControlPlane
from node_labeler_cli.sandbox.errors import SandboxError

Json = dict[str, Any]

NODES = "/api/v1/nodes"
PODS = "/api/v1/namespaces/default/pods"
EVENTS = "/api/v1/namespaces/default/events"
GATE_TAINT = f"{GATE}:NoSchedule"
NOT_READY = "node.kubernetes.io/not-ready:NoSchedule"


class ApiRefusal(SandboxError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status} {message}")
        self.status = status
        self.message = message


def taint_json(taint: str) -> Json:
    pair, _, effect = taint.rpartition(":")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect}


@dataclass(frozen=True)
class NodeView:
    raw: Json

    @property
    def name(self) -> str:
        return str(self.raw["metadata"]["name"])

    @property
    def version(self) -> str:
        return str(self.raw["metadata"]["resourceVersion"])

    @property
    def labels(self) -> dict[str, str]:
        """The Node's labels, without the ownership markers."""
        return {k: v for k, v in self.raw["metadata"].get("labels", {}).items() if k not in self.markers}

    @property
    def markers(self) -> dict[str, str]:
        return {
            k: v for k, v in self.raw["metadata"].get("labels", {}).items() if k.startswith(MARKER_PREFIX)
        }

    @property
    def annotations(self) -> dict[str, str]:
        return dict(self.raw["metadata"].get("annotations", {}))

    @property
    def roles(self) -> set[str]:
        return {key.partition("/")[2] for key in self.labels if key.startswith("node-role.kubernetes.io/")}

    @property
    def all_taints(self) -> list[str]:
        spelled = []
        for taint in self.raw["spec"].get("taints", []):
            value = f"={taint['value']}" if taint.get("value") else ""
            spelled.append(f"{taint['key']}{value}:{taint['effect']}")
        return spelled

    @property
    def taints(self) -> set[str]:
        """The Node's taints, without not-ready, which every new Node has."""
        return set(self.all_taints) - {NOT_READY}

    @property
    def gated(self) -> bool:
        return GATE_TAINT in self.taints


class SandboxCluster:
    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self._audit_offset = 0

    def request(self, method: str, path: str, body: object = None, *, as_node: str | None = None) -> Json:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = HTTPHeaderDict({"Authorization": f"Bearer {self.plane.admin_token}", "Content-Type": kind})
        if as_node:
            headers.extend(
                {"Impersonate-User": f"system:node:{as_node}", "Impersonate-Group": "system:nodes"}
            )
        data = None if body is None else json.dumps(body)
        response = self.plane.http.request(method, self.plane.url + path, headers=headers, body=data)
        reply: Json = response.json()
        if response.status >= 400:
            raise ApiRefusal(response.status, reply["message"])
        return reply

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        config = self.plane.kubeconfig
        command = [
            str(binaries.find("kubectl")),
            f"--kubeconfig={config}",
            f"--cache-dir={config.parent}/cache",
        ]
        done = subprocess.run(
            [*command, *arguments], input=stdin, capture_output=True, text=True, timeout=120
        )
        if done.returncode:
            raise SandboxError(done.stderr.strip())
        return done.stdout

    def allows(self, verb: str, resource: str) -> bool:
        """Whether RBAC lets the labeler do this."""
        namespace = "" if resource == "nodes" else "default"
        attributes = {"verb": verb, "resource": resource, "namespace": namespace}
        review = {"spec": {"groups": [LABELER], "resourceAttributes": attributes}}
        reply = self.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
        return bool(reply["status"]["allowed"])

    def register(
        self,
        name: str,
        *,
        provider_id: str = "",
        address: str = "",
        labels: Mapping[str, str] | None = None,
        taints: Sequence[str] = (),
        status: Json | None = None,
    ) -> NodeView:
        """Create a Node with the rights of its own kubelet."""
        capacity = {"cpu": "4", "memory": "16Gi", "pods": "110"}
        now = datetime.now(UTC).isoformat()
        node = {
            "metadata": {"name": name, "labels": labels or {}},
            "spec": {"providerID": provider_id, "taints": [taint_json(taint) for taint in taints]},
            "status": {
                "addresses": [{"type": "InternalIP", "address": address}] if address else [],
                "capacity": capacity,
                "allocatable": capacity,
                "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": now}],
                "nodeInfo": {"kubeletVersion": "v1.34.3"},
                **(status or {}),
            },
        }
        return NodeView(self.request("POST", NODES, node, as_node=name))

    def node(self, name: str) -> NodeView:
        return NodeView(self.request("GET", f"{NODES}/{name}"))

    def nodes(self) -> list[NodeView]:
        return [NodeView(raw) for raw in self.request("GET", NODES)["items"]]

    def revisions(self, since: NodeView) -> list[NodeView]:
        """Every state that this Node has been in, from `since` to the present one."""
        seen, latest = [since], self.node(since.name).version
        query = f"watch=1&timeoutSeconds=60&resourceVersion={since.version}"
        watch = self.plane.get(f"{NODES}?{query}&fieldSelector=metadata.name={since.name}", stream=True)
        with closing(watch):
            lines = iter(watch)
            while seen[-1].version != latest:
                seen.append(NodeView(json.loads(next(lines))["object"]))
        return seen

    def patch(self, name: str, patch: Json, *, as_node: bool = False) -> NodeView:
        return NodeView(self.request("PATCH", f"{NODES}/{name}", patch, as_node=name if as_node else None))

    def label(self, name: str, labels: Mapping[str, str | None], *, as_node: bool = False) -> NodeView:
        return self.patch(name, {"metadata": {"labels": labels}}, as_node=as_node)

    def annotate(
        self, name: str, annotations: Mapping[str, str | None], *, as_node: bool = False
    ) -> NodeView:
        return self.patch(name, {"metadata": {"annotations": annotations}}, as_node=as_node)

    def taint(
        self, name: str, *, add: str | Json | None = None, remove: str = "", as_node: bool = False
    ) -> NodeView:
        node = self.node(name)
        pairs = zip(node.all_taints, node.raw["spec"].get("taints", []), strict=True)
        taints = [taint for spelling, taint in pairs if spelling != remove]
        if add:
            taints.append(taint_json(add) if isinstance(add, str) else add)
        patch = {"metadata": {"resourceVersion": node.version}, "spec": {"taints": taints}}
        return self.patch(name, patch, as_node=as_node)

    def delete(self, name: str) -> None:
        self.request("DELETE", f"{NODES}/{name}")

    def create_pod(self, name: str, **spec: object) -> None:
        pod = {"metadata": {"name": name}, "spec": {"containers": [{"name": "app", "image": "app"}], **spec}}
        self.request("POST", PODS, pod)

    def place_deployment(self, name: str, nodes: Sequence[str], **spec: object) -> None:
        """Put one pod of a Deployment on each of these Nodes, as its controllers and the scheduler would."""
        digest = "5d8f7c9b6"
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{name}-{digest}", "uid": digest}
        metadata = {
            "generateName": f"{name}-{digest}-",
            "labels": {"pod-template-hash": digest},
            "ownerReferences": [{**owner, "controller": True}],
        }
        for node in nodes:
            pod = {"containers": [{"name": "app", "image": "app"}], "nodeName": node, **spec}
            self.request("POST", PODS, {"metadata": metadata, "spec": pod})

    def placements(self) -> dict[str, str | None]:
        """Each pod's Node."""
        return {p["metadata"]["name"]: p["spec"].get("nodeName") for p in self.request("GET", PODS)["items"]}

    def events(self, name: str) -> list[Json]:
        return list(self.request("GET", f"{EVENTS}?fieldSelector=involvedObject.name={name}")["items"])

    def warnings(self, name: str) -> list[Json]:
        return [event for event in self.events(name) if event["type"] == "Warning"]

    def audit(self) -> list[str]:
        """What the labeler has asked of the API server, such as `patch nodes`, since `clear_audit`."""
        return [_action(record) for record in self._labelers_records()]

    def operator_audit(self) -> list[str]:
        """As `audit`, for the commands, which run as the operator."""
        records = self._audit_records()
        return [_action(record) for record in records if record["user"]["username"] == OPERATOR]

    def watched_names(self) -> list[str | None]:
        """For each watch on Nodes in the audit, the one name that it selects, or None if it sees them all."""
        return [
            each["objectRef"].get("name")
            for each in self._labelers_records()
            if each["verb"] == "watch" and each["objectRef"]["resource"] == "nodes"
        ]

    def clear_audit(self) -> None:
        self._audit_offset += self._audit_bytes().rfind(b"\n") + 1

    def reset(self) -> None:
        for collection in (PODS, NODES, EVENTS):
            self.request("DELETE", f"{collection}?gracePeriodSeconds=0")
        self.clear_audit()

    def _labelers_records(self) -> list[Json]:
        return [record for record in self._audit_records() if LABELER in record["user"]["groups"]]

    def _audit_records(self) -> list[Json]:
        return [json.loads(line) for line in self._audit_bytes().split(b"\n")[:-1]]

    def _audit_bytes(self) -> bytes:
        if not self.plane.audit_log.exists():
            return b""
        with self.plane.audit_log.open("rb") as log:
            log.seek(self._audit_offset)
            return log.read()


def _action(record: Json) -> str:
    resource = record.get("objectRef", {}).get("resource", record["requestURI"])
    return f"{record['verb']} {resource}"
