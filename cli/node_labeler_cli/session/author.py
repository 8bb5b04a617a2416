"""Find out whose name the Events of `apply` should bear."""

from node_labeler.kube.api import Api, Request
from node_labeler.reasons import Failure
from node_labeler_cli.session.account import NO_DEADLINE

UNKNOWN = "a user of node-labeler apply"

_REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


def kubernetes_user(api: Api) -> str:
    """Ask the API server who we are. Every user may ask that, since Kubernetes 1.28."""
    try:
        review = api.call(Request("POST", _REVIEWS, body={}), NO_DEADLINE)
    except Failure:
        return UNKNOWN
    return review.get("status", {}).get("userInfo", {}).get("username") or UNKNOWN
