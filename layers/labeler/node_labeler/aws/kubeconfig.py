"""Read a kubeconfig that is kept in a secret. No message here quotes any of its content."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

import yaml

from node_labeler.model import Access

_FLATTEN = "embed the data with kubectl config view --minify --flatten"
_VALIDITY = re.compile(rb"[\x17\x18][\x0d\x0f]\d+Z[\x17\x18][\x0d\x0f](\d+Z)")
"""In DER, a certificate's first and last moments stand side by side as digits."""
_REFUSED = {
    "exec": "uses exec, which the function will not run; give it a token or a client certificate",
    "auth-provider": "uses an auth-provider; give it a token or a client certificate",
    "certificate-authority": f"has a file path in certificate-authority; {_FLATTEN}",
    "client-certificate": f"has a file path in client-certificate; {_FLATTEN}",
    "client-key": f"has a file path in client-key; {_FLATTEN}",
    "tokenFile": "has a file path in tokenFile; put the token itself in token",
    "insecure-skip-tls-verify": "sets insecure-skip-tls-verify; give it certificate-authority-data instead",
}


class BadKubeconfig(Exception):
    """The kubeconfig cannot be used. The text completes the sentence "The secret ..."."""


def parse_kubeconfig(content: str | bytes) -> Access:
    try:
        config = yaml.safe_load(content)
    except (yaml.YAMLError, ValueError, RecursionError):
        config = None  # The parser's message would quote the secret.
    if not isinstance(config, dict) or "clusters" not in config:
        raise BadKubeconfig("is not a kubeconfig; store the file's plain text as the secret's whole value")
    context = _section(config, "context", config.get("current-context"))
    cluster = _section(config, "cluster", context.get("cluster"))
    user = _section(config, "user", context.get("user"))
    for field, problem in _REFUSED.items():
        if (cluster | user).get(field) and not (cluster | user).get(f"{field}-data"):
            raise BadKubeconfig(problem)

    certificate, key = _data(user, "client-certificate-data"), _data(user, "client-key-data")
    token = _text(user, "token")
    if token and not re.fullmatch("[!-~]+", token):
        raise BadKubeconfig("has a token with spaces or control characters; paste it again as one word")
    if not token and not (certificate and key):
        raise BadKubeconfig("has no credentials; give its user a token, or a client certificate and key")
    return Access(
        server=_url(cluster, "server", ("https",)),
        ca=_data(cluster, "certificate-authority-data"),
        token=token,
        client_pem=f"{certificate}\n{key}" if certificate and key else None,
        server_name=_text(cluster, "tls-server-name"),
        proxy=_url(cluster, "proxy-url", ("http", "https")) if cluster.get("proxy-url") else None,
        expires=min(_expiry_dates(token or "", certificate or ""), default=None),
    )


def _expiry_dates(token: str, certificate: str) -> Iterator[datetime]:
    # Only a JWT has a date. The layer has no X.509 library, and `ssl` shows only a peer's dates.
    with suppress(ValueError, LookupError, TypeError, OverflowError, OSError):
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        yield datetime.fromtimestamp(claims["exp"], UTC)
    with suppress(ValueError, LookupError):
        end = _VALIDITY.findall(base64.b64decode(certificate.split("-----")[2]))[0]
        yield datetime.strptime((b"20" + end)[-15:].decode(), "%Y%m%d%H%M%S%z")


def _section(config: dict[Any, Any], kind: str, name: object) -> dict[Any, Any]:
    listed = config.get(f"{kind}s")
    entries = [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
    named = [entry.get(kind) for entry in entries if not name or entry.get("name") == name]
    if len(named) != 1 or not isinstance(named[0], dict):
        raise BadKubeconfig(f"does not name exactly one {kind}; set its current-context, then {_FLATTEN}")
    return named[0]


def _url(cluster: dict[Any, Any], field: str, schemes: tuple[str, ...]) -> str:
    text = _text(cluster, field) or ""
    try:
        url = urlsplit(text)
        valid = url.scheme in schemes and url.hostname and url.port != 0 and "@" not in url.netloc
    except ValueError:
        valid = False
    if not valid:
        raise BadKubeconfig(f"has no usable URL in {field}; use {schemes[0]}://host:port, with no user name")
    return text


def _text(section: dict[Any, Any], field: str) -> str | None:
    return str(section.get(field) or "").strip() or None


def _data(section: dict[Any, Any], field: str) -> str | None:
    encoded = _text(section, field)
    try:
        return encoded and base64.b64decode("".join(encoded.split()), validate=True).decode("ascii")
    except ValueError:
        raise BadKubeconfig(f"has a {field} that is not base64 PEM; {_FLATTEN}") from None
