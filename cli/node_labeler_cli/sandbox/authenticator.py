"""EKS authentication, as a token webhook: it checks the SigV4 signature where EKS would ask STS to."""

import base64
import hashlib
import hmac
import json
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from node_labeler_cli.sandbox.account import CLUSTER, FUNCTION_KEY, OPERATOR_KEY, SECRET_KEY
from node_labeler_cli.sandbox.server import HttpReply, HttpRequest, json_reply

PREFIX = "k8s-aws-v1."
LIFETIME = timedelta(minutes=15)
LABELER = "node-labeler"
OPERATOR = "operator"


class Authenticator:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.access_entries = {
            FUNCTION_KEY: (LABELER, [LABELER]),
            OPERATOR_KEY: (OPERATOR, ["system:masters"]),
        }
        """Each access key's user name and groups."""
        self.cluster_id = CLUSTER
        """What a token must be signed for."""

    def __call__(self, request: HttpRequest) -> HttpReply:
        review = json.loads(request.body)
        signer = signer_of(review.pop("spec")["token"], datetime.now(UTC), self.cluster_id)
        entry = self.access_entries.get(signer or "")
        review["status"] = {"authenticated": entry is not None}
        if entry:
            review["status"]["user"] = {"username": entry[0], "groups": entry[1]}
        return json_reply(review, {"Content-Type": "application/json"})


def signer_of(token: str, now: datetime, cluster_id: str = CLUSTER) -> str | None:
    """The access key that signed a token which is good for this cluster at this time."""
    try:
        encoded = token.removeprefix(PREFIX)
        url = urlsplit(base64.urlsafe_b64decode(encoded + "==").decode())
        query = dict(parse_qsl(url.query))
        signature = query.pop("X-Amz-Signature")
        valid = (
            token.startswith(PREFIX)
            and "=" not in encoded
            and re.fullmatch(r"https://sts(\.[a-z0-9-]+)?\.amazonaws\.com/", url._replace(query="").geturl())
            and query["Action"] == "GetCallerIdentity"
            and query["X-Amz-SignedHeaders"] == "host;x-k8s-aws-id"
            and 0 <= int(query["X-Amz-Expires"]) <= 900
            and now - datetime.fromisoformat(query["X-Amz-Date"]) < LIFETIME
            and hmac.compare_digest(signature, _signature(url.netloc, query, cluster_id))
        )
    except (ValueError, KeyError):
        return None
    return query["X-Amz-Credential"].partition("/")[0] if valid else None


def _signature(host: str, query: dict[str, str], cluster_id: str) -> str:
    scope = query["X-Amz-Credential"].partition("/")[2]
    canonical = [
        "GET",
        "/",
        urlencode(sorted(query.items()), quote_via=quote, safe="~"),
        f"host:{host}\nx-k8s-aws-id:{cluster_id}\n",
        query["X-Amz-SignedHeaders"],
        hashlib.sha256(b"").hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{SECRET_KEY}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{query['X-Amz-Date']}\n{scope}\n{digest}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()
