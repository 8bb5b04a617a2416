"""Real etcd and kube-apiserver, and on request the scheduler and the controller manager."""

import base64
import json
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import urllib3

from node_labeler_cli.sandbox import binaries
from node_labeler_cli.sandbox.authenticator import LABELER, OPERATOR, Authenticator
from node_labeler_cli.sandbox.certificates import Authority
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.processes import Process, free_ports
from node_labeler_cli.sandbox.server import Server

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    # RequestReceived is written before the request is served, so the log never lags behind a reply.
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "Metadata", "userGroups": [LABELER]}, {"level": "Metadata", "users": [OPERATOR]}],
}


def kubeconfig(server: str, ca: str | None, user: Mapping[str, Any]) -> str:
    cluster = {"server": server}
    if ca:
        cluster["certificate-authority-data"] = encode(ca)
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": user}],
        }
    )


def encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


class ControlPlane:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        """Starts the processes, which `stack` will stop, without waiting for them."""
        self._folder = folder
        self.authority = Authority()
        self.authenticator = Authenticator()
        self.admin_token, self.labeler_token = secrets.token_hex(), secrets.token_hex()
        self.audit_log = folder / "audit.log"
        webhook = Server(self.authenticator)
        stack.callback(webhook.stop)

        client_port, peer_port, port = free_ports(3)
        etcd_url, peer_url = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{peer_port}"
        self.url = f"https://127.0.0.1:{port}"
        self.kubeconfig = self._write(
            "kubeconfig", kubeconfig(self.url, self.authority.certificate, {"token": self.admin_token})
        )
        self.ca_file = self._write("ca.pem", self.authority.certificate)
        self.http = urllib3.PoolManager(ca_certs=str(self.ca_file), maxsize=32, retries=False, timeout=120)
        self._flags = self._api_server_flags(port, etcd_url, webhook.url)

        etcd_flags = {
            "data-dir": folder / "etcd",
            "listen-client-urls": etcd_url,
            "advertise-client-urls": etcd_url,
            "listen-peer-urls": peer_url,
            "unsafe-no-fsync": "true",
        }
        self._etcd = self._start("etcd", etcd_flags)
        stack.callback(self._etcd.stop)
        self._api_server = self._start("kube-apiserver", self._flags)
        stack.callback(lambda: self._api_server.stop())

    def get(self, path: str, *, stream: bool = False) -> urllib3.BaseHTTPResponse:
        """Make a GET as the administrator, and give the reply unparsed. A watch needs `stream`."""
        headers = {"Authorization": f"Bearer {self.admin_token}"}
        return self.http.request("GET", self.url + path, headers=headers, preload_content=not stream)

    def wait_until_ready(self) -> None:
        wait_for(
            lambda: self._answers("/readyz") and self._answers("/api/v1/namespaces/default"), "the API server"
        )

    @contextmanager
    def outage(self) -> Iterator[None]:
        """Kill the API server, and start it again when the block ends."""
        self._api_server.stop()
        try:
            yield
        finally:
            self._api_server = self._start("kube-apiserver", self._flags)
            self.wait_until_ready()

    @contextmanager
    def scheduling(self) -> Iterator[None]:
        """Inside this block, pods are scheduled and Nodes lose their not-ready taint."""
        with ExitStack() as stack:
            stack.callback(self._start("kube-scheduler", self._client_flags()).stop)
            stack.enter_context(self.controllers("node-lifecycle-controller", "taint-eviction-controller"))
            yield

    @contextmanager
    def controllers(self, *names: str) -> Iterator[None]:
        """Run these controllers of kube-controller-manager inside this block."""
        flags = self._client_flags() | {"controllers": ",".join(names)}
        manager = self._start("kube-controller-manager", flags)
        try:
            yield
        finally:
            manager.stop()

    def _client_flags(self) -> dict[str, object]:
        return {"kubeconfig": self.kubeconfig, "leader-elect": "false", "secure-port": 0, "kube-api-qps": 200}

    def _api_server_flags(self, port: int, etcd_url: str, webhook_url: str) -> dict[str, object]:
        serving = self.authority.server()
        key = self._write("server.key", serving.key)
        tokens = f"{self.admin_token},admin,1,system:masters\n{self.labeler_token},{LABELER},2,{LABELER}\n"
        return {
            "etcd-servers": etcd_url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.96.0.0/24",
            "tls-cert-file": self._write("server.pem", serving.certificate),
            "tls-private-key-file": key,
            "client-ca-file": self.ca_file,
            "token-auth-file": self._write("tokens.csv", tokens),
            "authentication-token-webhook-config-file": self._write(
                "webhook", kubeconfig(webhook_url, None, {})
            ),
            "authentication-token-webhook-version": "v1",
            "authentication-token-webhook-cache-ttl": "0s",
            "service-account-issuer": "https://sandbox.invalid",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "authorization-mode": "Node,RBAC",
            "enable-admission-plugins": "NodeRestriction",
            "disable-admission-plugins": "ServiceAccount",
            "feature-gates": "MutatingAdmissionPolicy=true",
            "runtime-config": "admissionregistration.k8s.io/v1beta1=true",
            "audit-policy-file": self._write("audit.json", json.dumps(_AUDIT_POLICY)),
            "audit-log-path": self.audit_log,
            "audit-log-maxsize": 10_000,
        }

    def _answers(self, path: str) -> bool:
        self._etcd.check()
        self._api_server.check()
        try:
            return self.get(path).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def _start(self, program: str, flags: Mapping[str, object]) -> Process:
        return Process(binaries.find(program), flags, self._folder / f"{program}.log")

    def _write(self, name: str, content: str) -> Path:
        path = self._folder / name
        path.write_text(content)
        return path
