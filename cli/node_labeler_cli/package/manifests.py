"""The Kubernetes objects that are deployed beside the functions."""

from typing import Any

import yaml

from node_labeler_cli.assets import MANIFESTS
from node_labeler_cli.options import PolicyVersion
from node_labeler_cli.package.selector import parse_selector


def functions_rbac() -> list[Any]:
    return _load("rbac.yaml")


def reader_rbac() -> list[Any]:
    return _load("reader.yaml")


def gate_policy(selector: str, version: PolicyVersion) -> list[Any]:
    """Return the admission policy that gates the new Nodes that match the selector, and its binding."""
    policy, binding = _load(f"gate-{version}.yaml")
    binding["spec"]["matchResources"]["objectSelector"] = {"matchExpressions": parse_selector(selector)}
    return [policy, binding]


def _load(name: str) -> list[Any]:
    return list(yaml.safe_load_all((MANIFESTS / name).read_text()))
