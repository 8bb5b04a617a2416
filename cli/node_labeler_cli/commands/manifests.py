"""`node-labeler manifests`."""

import re
from typing import Any

import yaml

from node_labeler.model import key_problem, value_problem
from node_labeler_cli.assets import MANIFESTS
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.options import Format, PolicyVersion
from node_labeler_cli.render.output import print_json
from node_labeler_cli.render.quoting import to_yaml

_WORD = r"[^\s!=(),]"
_TERM = re.compile(
    rf"!\s*(?P<absent>{_WORD}+)"
    rf"|(?P<key>{_WORD}+)(?:\s*(?P<sign>==?|!=)\s*(?P<value>{_WORD}*)|\s+(?P<set>in|notin)\s*\((?P<values>[^()]+)\))?"
)


def run_manifests(gate: str | None, version: PolicyVersion, output: Format, *, reader: bool) -> None:
    documents = _load("reader.yaml" if reader else "rbac.yaml")
    if gate is not None:
        policy, binding = _load(f"gate-{version}.yaml")
        binding["spec"]["matchResources"]["objectSelector"] = {"matchExpressions": parse_selector(gate)}
        documents += [policy, binding]
    if output is Format.JSON:
        print_json({"apiVersion": "v1", "kind": "List", "items": documents})
    else:
        print(to_yaml(*documents), end="")


def parse_selector(selector: str) -> list[dict[str, object]]:
    """Parse a label selector in the form that kubectl's -l option takes."""
    return [_expression(term.strip()) for term in re.split(r",(?![^()]*\))", selector)]


def _expression(term: str) -> dict[str, object]:
    found = _TERM.fullmatch(term)
    if not found:
        raise CannotRun(
            f"--gate: {term!a} is not a label selector. Write key=value, key, !key or 'key in (a,b)'."
        )
    key = found["absent"] or found["key"]
    listed = [value.strip() for value in found["values"].split(",")] if found["set"] else []
    values = [found["value"]] if found["sign"] else listed
    if problem := key_problem(key) or next(filter(None, map(value_problem, values)), None):
        raise CannotRun(f"--gate: in {term!a}, {problem}.")
    if not values:
        return {"key": key, "operator": "DoesNotExist" if found["absent"] else "Exists"}
    negated = found["sign"] == "!=" or found["set"] == "notin"
    return {"key": key, "operator": "NotIn" if negated else "In", "values": values}


def _load(name: str) -> list[Any]:
    return list(yaml.safe_load_all((MANIFESTS / name).read_text()))
