"""Parse a label selector in the form that kubectl's -l option takes."""

import re

from node_labeler.model import key_problem, value_problem
from node_labeler_cli.errors import CannotRun

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]*\))")
_WORD = r"[^\s!=(),]"
_TERM = re.compile(
    rf"!\s*(?P<absent>{_WORD}+)"
    rf"|(?P<key>{_WORD}+)(?:\s*(?P<sign>==?|!=)\s*(?P<value>{_WORD}*)|\s+(?P<set>in|notin)\s*\((?P<values>[^()]+)\))?"
)


def parse_selector(selector: str) -> list[dict[str, object]]:
    """Return the selector as the matchExpressions of a Kubernetes object."""
    return [_expression(term.strip()) for term in _COMMA_OUTSIDE_BRACKETS.split(selector)]


def _expression(term: str) -> dict[str, object]:
    found = _TERM.fullmatch(term)
    if not found:
        raise CannotRun(
            f"--gate: {term!a} is not a label selector. Write key=value, key, !key or 'key in (a,b)'."
        )
    key = found["absent"] or found["key"]
    values = _values(found)
    problems = [key_problem(key), *map(value_problem, values)]
    for problem in problems:
        if problem:
            raise CannotRun(f"--gate: in {term!a}, {problem}.")

    if found["absent"]:
        return {"key": key, "operator": "DoesNotExist"}
    if not values:
        return {"key": key, "operator": "Exists"}
    if found["sign"] == "!=" or found["set"] == "notin":
        return {"key": key, "operator": "NotIn", "values": values}
    return {"key": key, "operator": "In", "values": values}


def _values(found: re.Match[str]) -> list[str]:
    if found["sign"]:
        return [found["value"]]
    if found["set"]:
        return [value.strip() for value in found["values"].split(",")]
    return []
