"""Find whether the functions still have their RBAC. A preview is decided with the operator's own rights."""

from node_labeler.kube.api import Api, Json, Request
from node_labeler.kube.errors import Stale
from node_labeler.reasons import Failure
from node_labeler_cli.session.account import NO_DEADLINE, Stack, install_command

NAME = "node-labeler"
_VERBS = ("list", "patch")
"""What a sweep does to Nodes."""


def why_the_sweep_cannot(api: Api, stack: Stack) -> str | None:
    """Return a warning if the RBAC is gone or cut down. Return None if it is whole, or cannot be read."""
    try:
        fault = _fault(api, off_eks=stack.settings.off_eks)
    except Failure:
        return None  # SweepAlarm fires for the same fault, and the preview shows that.
    if fault is None:
        return None
    if stack.by_terraform:
        fix = "Run terraform apply, or apply what node-labeler manifests prints."
    else:
        fix = f"Run {install_command(stack.where, stack.settings.cluster_name)}"
    return f"The sweep cannot make these changes, because the functions' {fault}. {fix}"


def _fault(api: Api, *, off_eks: bool) -> str | None:
    role = _get(api, "clusterroles")
    if role is None:
        return f"ClusterRole {NAME} is missing"
    allowed = set()
    for rule in role.get("rules") or []:
        if {"nodes", "*"} & set(rule.get("resources", [])):
            allowed.update(rule["verbs"])
    for verb in _VERBS:
        if not allowed & {verb, "*"}:
            return f"ClusterRole {NAME} may not {verb} Nodes"
    # Off EKS, the functions' user may have a binding of its own, under any name.
    if not off_eks and _get(api, "clusterrolebindings") is None:
        return f"ClusterRoleBinding {NAME} is missing"
    return None


def _get(api: Api, kind: str) -> Json | None:
    try:
        return api.call(Request("GET", f"/apis/rbac.authorization.k8s.io/v1/{kind}/{NAME}"), NO_DEADLINE)
    except Stale:
        return None
