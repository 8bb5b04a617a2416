"""The kubeconfig that the functions use off EKS, and when it must be written again. No I/O."""

import base64
import json
from dataclasses import replace
from datetime import datetime, timedelta

import yaml

from node_labeler.model import Access
from node_labeler_cli.install.facts import OffEksFacts

TOKEN_LIFETIME = timedelta(days=365)
"""The API server may grant less."""


def functions_address(facts: OffEksFacts, server: str | None) -> Access:
    """Return where the functions connect, with no credentials. An earlier run's --server is kept."""
    own, stored = facts.own_access, facts.stored_access
    if stored and server is None and stored.server != own.server:
        return Access(stored.server, stored.ca, server_name=stored.server_name)
    if server and server != own.server:
        return Access(server, own.ca)
    return Access(own.server, own.ca, server_name=own.server_name)


def why_renew(facts: OffEksFacts, address: Access, now: datetime) -> str | None:
    """Say why the secret needs a new kubeconfig, if it does."""
    stored = facts.stored_access
    if stored is None:
        return "there is none to use"
    if replace(address, token=stored.token, expires=stored.expires) != stored:
        return "the server's address or certificate authority is new"
    try:
        claims = json.loads(base64.urlsafe_b64decode((stored.token or "").split(".")[1] + "=="))
        half_life = (claims["iat"] + claims["exp"]) / 2
        account_uid = claims["kubernetes.io"]["serviceaccount"]["uid"]
    except (ValueError, LookupError, TypeError):
        return "the stored one is not a ServiceAccount's"
    if account_uid != facts.account_uid:
        return "the stored one's ServiceAccount is gone"
    if now.timestamp() >= half_life:
        return "half of the stored one's life is gone"
    return None


def kubeconfig_text(cluster: str, address: Access, token: str) -> str:
    server = {"server": address.server}
    if address.ca:
        server["certificate-authority-data"] = base64.b64encode(address.ca.encode()).decode()
    if address.server_name:
        server["tls-server-name"] = address.server_name
    return yaml.safe_dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": cluster, "cluster": server}],
            "users": [{"name": "node-labeler", "user": {"token": token}}],
            "contexts": [{"name": cluster, "context": {"cluster": cluster, "user": "node-labeler"}}],
            "current-context": cluster,
        }
    )
