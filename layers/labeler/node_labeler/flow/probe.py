"""Check that the function can reach AWS and the cluster with the rights that it needs.

This serves `node-labeler doctor`, and changes nothing.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from node_labeler.decide.decision import Outcome
from node_labeler.flow.budget import PROBE_SECONDS
from node_labeler.flow.labeler import Labeler
from node_labeler.kube.api import Request
from node_labeler.reasons import Failure, Reason
from node_labeler.timing import Deadline

RIGHTS = [
    *((verb, "nodes", "") for verb in ("get", "list", "watch", "patch")),
    ("create", "events", "default"),
]

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


def run_probe(labeler: Labeler, deadline: Deadline) -> Outcome:
    deadline = deadline.within(PROBE_SECONDS)
    try:
        rule = labeler.rule(deadline)
        labeler.fleet.instances(["i-00000000000000000"], rule.vpc_id, deadline)
        labeler.fleet.groups(["node-labeler-probe"], deadline)
        if labeler.settings.read_cluster_tags:
            labeler.sources.cluster_tags(deadline)
        if denied := list(_denied(labeler, deadline)):
            message = (
                f"The function may not {', '.join(denied)}. Run node-labeler manifests | kubectl apply -f -"
            )
            return Outcome(None, Reason.FORBIDDEN, message)
    except Failure as failure:
        return Outcome.of(failure)
    return Outcome(
        None, Reason.UP_TO_DATE, "The function reaches AWS and the cluster, with the rights it needs."
    )


def credentials_expiry(labeler: Labeler, deadline: Deadline) -> datetime | None:
    """Say when the secret's credentials expire, if they do."""
    if not labeler.settings.off_eks:
        return None
    # A secret that the probe could not read gets no more time. The probe's result has said why.
    with suppress(Failure):
        return labeler.api.source.get(deadline.within(0)).expires
    return None


def _denied(labeler: Labeler, deadline: Deadline) -> Iterator[str]:
    # Any authenticated user may ask this, and the API server stores nothing.
    for verb, resource, namespace in RIGHTS:
        body = {"spec": {"resourceAttributes": {"verb": verb, "resource": resource, "namespace": namespace}}}
        if not labeler.api.call(Request("POST", _REVIEWS, body=body), deadline)["status"]["allowed"]:
            yield f"{verb} {resource}"
