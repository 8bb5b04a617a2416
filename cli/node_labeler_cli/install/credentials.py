"""Make the functions' token, and store it in the secret."""

from node_labeler.kube.api import Api, Request
from node_labeler.model import Access
from node_labeler_cli.install.marks import MADE_BY_TAG
from node_labeler_cli.install.objects import apply_object, path_of, read_object
from node_labeler_cli.install.secret import find_our_secret, secret_name
from node_labeler_cli.install.service_account import CLUSTER_ANNOTATION, service_account
from node_labeler_cli.install.token import TOKEN_LIFETIME, kubeconfig_text
from node_labeler_cli.session.account import NO_DEADLINE, Account


def store_new_token(account: Account, api: Api, cluster: str, address: Access) -> str:
    """Return when it expires. The old token works until its own end, so no function is cut off."""
    manifest = service_account()
    manifest["metadata"]["annotations"] = {CLUSTER_ANNOTATION: cluster}
    # Someone else's ServiceAccount must not get our label, or `uninstall` would delete it.
    if read_object(api, manifest) is None:
        apply_object(api, manifest)
    body = {"spec": {"expirationSeconds": int(TOKEN_LIFETIME.total_seconds())}}
    granted = api.call(Request("POST", f"{path_of(manifest)}/token", body=body), NO_DEADLINE)["status"]
    _store(account, cluster, kubeconfig_text(cluster, address, granted["token"]))
    return str(granted["expirationTimestamp"])


def _store(account: Account, cluster: str, kubeconfig: str) -> None:
    name = secret_name(cluster)
    existing = find_our_secret(account, cluster)
    if existing is None:
        account.ask(
            "secretsmanager:CreateSecret",
            Name=name,
            Description=f"How node-labeler's functions reach the cluster {cluster}.",
            SecretString=kubeconfig,
            Tags=[MADE_BY_TAG],
        )
        return
    if existing.get("DeletedDate"):
        account.ask("secretsmanager:RestoreSecret", SecretId=name)
    account.ask("secretsmanager:PutSecretValue", SecretId=name, SecretString=kubeconfig)
