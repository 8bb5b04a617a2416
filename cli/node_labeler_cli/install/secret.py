"""The secret that holds the functions' kubeconfig, for a cluster that is not on EKS."""

from typing import Any

from node_labeler_cli.install.marks import has_our_tag
from node_labeler_cli.session.account import Account


def secret_name(cluster: str) -> str:
    return f"node-labeler/{cluster}/kubeconfig"


def find_our_secret(account: Account, cluster: str) -> dict[str, Any] | None:
    """Describe the secret, if it exists and `install` made it. It may be marked for deletion."""
    found = account.find("secretsmanager:DescribeSecret", SecretId=secret_name(cluster))
    if found and has_our_tag(found.get("Tags", [])):
        return dict(found)
    return None
