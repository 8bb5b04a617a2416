"""Who the functions are in a cluster that is not on EKS."""

from node_labeler.kube.api import Api, Json
from node_labeler_cli.install.marks import MANAGED_BY_LABEL, has_our_label
from node_labeler_cli.install.objects import read_object
from node_labeler_cli.package.manifests import functions_rbac

NAME = "node-labeler"
NAMESPACE = "kube-system"
BINDING_NAME = "node-labeler-token"
TITLE = f"{NAMESPACE}/{NAME}"
CLUSTER_ANNOTATION = "node-labeler/cluster"
"""Off EKS, only this tells a cluster by which name it was installed."""


def service_account() -> Json:
    return {
        "apiVersion": "v1",
        "kind": "ServiceAccount",
        "metadata": {"name": NAME, "namespace": NAMESPACE, "labels": dict(MANAGED_BY_LABEL)},
        "automountServiceAccountToken": False,
    }


def token_bindings() -> list[Json]:
    """Return bindings that give the ServiceAccount what the RBAC gives to the functions' group."""
    bindings = [manifest for manifest in functions_rbac() if "roleRef" in manifest]
    for binding in bindings:
        binding["metadata"]["name"] = BINDING_NAME
        binding["subjects"] = [{"kind": "ServiceAccount", "name": NAME, "namespace": NAMESPACE}]
    return bindings


def find_our_service_account(api: Api) -> Json | None:
    """Return the ServiceAccount, if it exists and `install` made it."""
    found = read_object(api, service_account())
    if found and has_our_label(found["metadata"].get("labels", {})):
        return found
    return None
