"""The template's parameters, and the values that CloudFormation would accept for each."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import yaml

from node_labeler_cli.assets import TEMPLATE


@cache
def _declarations() -> Mapping[str, Any]:
    # This loader ignores tags such as !Ref, and keeps every value a string, as CloudFormation does.
    template = yaml.load(TEMPLATE.read_text(encoding="utf-8"), yaml.BaseLoader)
    return dict(template["Parameters"])


def parameter_defaults() -> dict[str, str]:
    return {name: declared.get("Default", "") for name, declared in _declarations().items()}


def broken_constraint(name: str, value: str) -> str | None:
    """Say what the value must be, if it is not. The words follow the parameter's name."""
    declared = _declarations()[name]
    if "AllowedValues" in declared and value not in declared["AllowedValues"]:
        return f"must be one of {', '.join(declared['AllowedValues'])}"
    if "AllowedPattern" in declared and not re.fullmatch(declared["AllowedPattern"], value):
        return str(declared.get("ConstraintDescription", f"must match {declared['AllowedPattern']}"))
    if "MaxValue" in declared:
        least, most = int(declared["MinValue"]), int(declared["MaxValue"])
        if not (re.fullmatch("[0-9]{1,9}", value) and least <= int(value) <= most):
            return f"must be a whole number from {least} to {most}"
    return None
