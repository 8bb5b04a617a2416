"""Read what `terraform show -json` prints. A plan holds secrets, so no error quotes it."""

import json
import sys
from pathlib import Path
from typing import Any

from node_labeler_cli.errors import CannotRun
from node_labeler_cli.preview.terraform.resources import ResourceChange, read_changes

MAX_BYTES = 256 << 20
HOW = "Run terraform plan -out=tfplan, then terraform show -json tfplan, and pass what that prints."


def read_plan(path: str) -> list[ResourceChange]:
    """Return the plan's changes to the kinds of resource that can matter. `-` is standard input."""
    name = "Standard input" if path == "-" else path
    try:
        plan = json.loads(_read(path, name))
    except (ValueError, RecursionError):
        raise CannotRun(f"{name} is not JSON. It may be a binary plan, empty or cut short. {HOW}") from None
    _check(plan, name)
    try:
        # Terraform leaves the list out only if there is no resource at all.
        if not plan.get("resource_changes") and not plan["planned_values"].get("root_module"):
            return []
        return list(read_changes(plan["resource_changes"]))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise CannotRun(f"{name} does not have the resource_changes that Terraform wrote. {HOW}") from None


def _read(path: str, name: str) -> bytes:
    too_large = CannotRun(
        f"{name} is over {MAX_BYTES >> 20} MB. Plan fewer resources, with -target for example."
    )
    try:
        if path == "-":
            content = sys.stdin.buffer.read(MAX_BYTES + 1)
        elif Path(path).stat().st_size > MAX_BYTES:
            raise too_large
        else:
            with Path(path).open("rb") as file:  # A pipe has no size, so the read is bounded too.
                content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CannotRun(f"{name} could not be read: {error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise too_large
    return content


def _check(plan: Any, name: str) -> None:
    if isinstance(plan, dict) and plan.get("errored"):
        raise CannotRun(
            f"Terraform failed while it made this plan, so it is not whole. Fix that error. {HOW}"
        )
    if not isinstance(plan, dict) or not {"format_version", "planned_values"} <= plan.keys():
        raise CannotRun(f"{name} is not a plan. It may be a state file. {HOW}")
    if str(plan["format_version"]).partition(".")[0] != "1":
        raise CannotRun(
            f"{name} has a format_version other than 1.x. Upgrade node-labeler, or use Terraform 1.1 or "
            f"later. {HOW}"
        )
