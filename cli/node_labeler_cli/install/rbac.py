"""The functions' rights in the cluster."""

from collections.abc import Sequence

from node_labeler.kube.api import Api, Json
from node_labeler.kube.errors import Stale
from node_labeler.reasons import Failure, Reason
from node_labeler_cli.install.facts import RbacFacts
from node_labeler_cli.install.objects import apply_object, title_of
from node_labeler_cli.install.service_account import token_bindings
from node_labeler_cli.package.manifests import functions_rbac


def rbac_objects(*, for_token: bool) -> list[Json]:
    objects = functions_rbac()
    if for_token:
        objects += token_bindings()
    return objects


def rehearse_rbac(api: Api, objects: Sequence[Json]) -> RbacFacts:
    """Apply them as a dry run, which also meets admission and the rule against giving more than one has."""
    to_apply = []
    for manifest in objects:
        try:
            if apply_object(api, manifest, dry_run=True):
                to_apply.append(title_of(manifest))
        except Stale:
            # The API server looked for a binding's role, which the dry run has not made.
            to_apply.append(title_of(manifest))
        except Failure as failure:
            if failure.reason is not Reason.FORBIDDEN:
                raise
            return RbacFacts(to_apply=to_apply, refusal=failure.problem)
    return RbacFacts(to_apply=to_apply, refusal=None)
