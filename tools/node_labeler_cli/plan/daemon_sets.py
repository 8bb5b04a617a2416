"""Which DaemonSets would lose pods, because a Node's new labels no longer match them."""

import re
from collections.abc import Mapping, Sequence

from node_labeler.decide.plan import Plan
from node_labeler.kube.api import Api, Json
from node_labeler_cli.shared.account import NO_DEADLINE


def deselected(api: Api, plans: Sequence[Plan]) -> dict[str, list[str]]:
    """For each such DaemonSet, name the Nodes that it selects now and would not select afterwards."""
    changed = [(plan.node, _labels_after(plan)) for plan in plans]
    found = {}
    for page in api.pages("/apis/apps/v1/daemonsets", {"limit": 500}, NO_DEADLINE):
        for each in page["items"] or []:
            spec, metadata = each["spec"]["template"]["spec"], each["metadata"]
            if nodes := [
                node.name
                for node, after in changed
                if selects(spec, node.name, node.labels) and not selects(spec, node.name, after)
            ]:
                found[f"{metadata['namespace']}/{metadata['name']}"] = nodes
    return found


def selects(pod: Json, name: str, labels: Mapping[str, str]) -> bool:
    """Say whether a Node meets the pod spec's nodeSelector and its required node affinity."""
    if not pod.get("nodeSelector", {}).items() <= labels.items():
        return False
    affinity = pod.get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution")
    return required is None or any(_meets_term(term, name, labels) for term in required["nodeSelectorTerms"])


def _labels_after(plan: Plan) -> dict[str, str]:
    return {key: value for key, value in {**plan.node.labels, **plan.labels}.items() if value is not None}


def _meets_term(term: Json, name: str, labels: Mapping[str, str]) -> bool:
    met = [_meets(each, labels.get(each["key"])) for each in term.get("matchExpressions", [])]
    # The Node's name is the only field that Kubernetes allows here, and an empty term matches nothing.
    met += [_meets(each, name) for each in term.get("matchFields", [])]
    return bool(met) and all(met)


def _meets(requirement: Json, value: str | None) -> bool:
    operator, values = requirement["operator"], requirement.get("values", [])
    if operator in {"In", "NotIn"}:
        return (value in values) is bool(operator == "In")
    if operator in {"Exists", "DoesNotExist"}:
        return (value is not None) is bool(operator == "Exists")
    if value is None or not all(re.fullmatch(r"[+-]?[0-9]+", each) for each in (value, *values)):
        return False
    return int(value) > int(values[0]) if operator == "Gt" else int(value) < int(values[0])
