"""List Karpenter's objects, in whichever version of its API the cluster serves."""

from node_labeler.kube.api import Api, Json
from node_labeler.kube.errors import Stale
from node_labeler_cli.session.account import NO_DEADLINE

_VERSIONS = ("v1", "v1beta1")
_NOT_FOUND = 404
_PAGE = 500


def list_node_pools(api: Api) -> list[Json]:
    return _list(api, "karpenter.sh", "nodepools")


def list_node_classes(api: Api) -> list[Json]:
    return _list(api, "karpenter.k8s.aws", "ec2nodeclasses")


def _list(api: Api, api_group: str, resource: str) -> list[Json]:
    """A cluster without Karpenter has no such resource."""
    for version in _VERSIONS:
        try:
            items: list[Json] = []
            for page in api.pages(f"/apis/{api_group}/{version}/{resource}", {"limit": _PAGE}, NO_DEADLINE):
                items += page["items"] or []
            return items
        except Stale as stale:
            if stale.status != _NOT_FOUND:
                raise
    return []
