"""Read, apply and delete whole Kubernetes objects, given as manifests."""

from node_labeler.kube.api import Api, Json, Request
from node_labeler.kube.errors import Stale
from node_labeler_cli.session.account import NO_DEADLINE

_NOT_FOUND = 404
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


def title_of(manifest: Json) -> str:
    return f"{manifest['kind']} {manifest['metadata']['name']}"


def path_of(manifest: Json) -> str:
    return f"{_collection_of(manifest)}/{manifest['metadata']['name']}"


def read_object(api: Api, manifest: Json) -> Json | None:
    """Return the cluster's object of that kind and name, or None if there is none."""
    return _unless_missing(api, Request("GET", path_of(manifest)))


def apply_object(api: Api, manifest: Json, *, dry_run: bool = False) -> bool:
    """Create the object, or set the fields that the manifest has. Return whether it needed a write."""
    query = {"dryRun": "All"} if dry_run else {}
    found = read_object(api, manifest)
    if found is None:
        api.call(Request("POST", _collection_of(manifest), query, manifest), NO_DEADLINE)
    elif _covers(found, manifest):
        return False
    else:
        api.call(Request("PATCH", path_of(manifest), query, manifest), NO_DEADLINE)
    return True


def delete_object(api: Api, manifest: Json) -> bool:
    """Return whether the object was there."""
    return _unless_missing(api, Request("DELETE", path_of(manifest))) is not None


def may(api: Api, verb: str, manifest: Json, subresource: str = "") -> bool:
    """Ask the API server whether we may do that to the object."""
    group, _, _ = manifest["apiVersion"].rpartition("/")
    attributes = {
        "verb": verb,
        "group": group,
        "resource": _resource_of(manifest),
        "subresource": subresource,
        "namespace": manifest["metadata"].get("namespace", ""),
    }
    # A request to create an object does not have the object's name in its path.
    if verb != "create" or subresource:
        attributes["name"] = manifest["metadata"]["name"]
    body = {"spec": {"resourceAttributes": attributes}}
    return bool(api.call(Request("POST", _REVIEWS, body=body), NO_DEADLINE)["status"]["allowed"])


def _unless_missing(api: Api, request: Request) -> Json | None:
    try:
        return api.call(request, NO_DEADLINE)
    except Stale as stale:
        if stale.status == _NOT_FOUND:
            return None
        raise


def _covers(found: object, wanted: object) -> bool:
    """Say whether a merge patch of `wanted` would leave `found` as it is."""
    if isinstance(found, dict) and isinstance(wanted, dict):
        return all(_covers(found.get(key), value) for key, value in wanted.items())
    return found == wanted


def _collection_of(manifest: Json) -> str:
    version = manifest["apiVersion"]
    path = f"/apis/{version}" if "/" in version else f"/api/{version}"
    if namespace := manifest["metadata"].get("namespace"):
        path += f"/namespaces/{namespace}"
    return f"{path}/{_resource_of(manifest)}"


def _resource_of(manifest: Json) -> str:
    kind = str(manifest["kind"]).lower()
    return f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s"
