"""Read what `terraform show -json` prints. A plan holds secrets, so no error quotes it."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from node_labeler_cli.errors import CannotRun
from node_labeler_cli.preview.terraform.resources import ResourceChange, read_changes

MAX_BYTES = 256 << 20
HOW = "Run terraform plan -out=tfplan, then terraform show -json tfplan, and pass what that prints."
SMALLER = "Plan fewer resources, with -target for example."

_SPACE = re.compile(r"\s*")
_PLAN_START = re.compile(r'\{\s*"format_version"')
_ZIP = b"PK\x03\x04"


def read_plans(paths: Sequence[str]) -> list[ResourceChange]:
    """Return the resources that can matter, from every plan in these files. `-` is standard input."""
    if paths.count("-") > 1:
        raise CannotRun("Standard input can be read only once. Pass - once, with one plan on each line.")
    resources: list[ResourceChange] = []
    number = 0
    for path in paths:
        name = "Standard input" if path == "-" else path
        try:
            for plan in _documents(_decode(_read(path, name), name), name):
                _check(plan, name)
                resources += _resources(plan, number, name)
                number += 1
        except RecursionError:
            raise CannotRun(f"{name} is nested too deeply to be read. {HOW}") from None
        except MemoryError:
            raise CannotRun(f"{name} does not fit in memory. {SMALLER}") from None
    return resources


def _decode(content: bytes, name: str) -> str:
    if content.startswith(_ZIP):
        raise CannotRun(f"{name} is a binary plan. {HOW}")
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeError:
        raise CannotRun(f"{name} is not text in UTF-8 or UTF-16. {HOW}") from None


def _documents(text: str, name: str) -> Iterator[Any]:
    """Give each JSON value in the text. Noise is never skipped, since it may stand for a plan that failed."""
    position = _after_space(text, 0)
    if position == len(text):
        raise CannotRun(f"{name} is empty. {HOW}")
    while position < len(text):
        try:
            document, end = json.JSONDecoder().raw_decode(text, position)
        except ValueError:
            raise _not_json(text, position, name) from None
        if not isinstance(document, dict | list):
            raise _not_json(text, position, name)  # A line of a log may begin with a number.
        yield document
        position = _after_space(text, end)


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _not_json(text: str, position: int, name: str) -> CannotRun:
    line = text.count("\n", 0, position) + 1
    if _PLAN_START.match(text, position):
        return CannotRun(f"{name} has a plan that is cut short or damaged, from line {line}. {HOW}")
    if _PLAN_START.search(text):
        return CannotRun(
            f"{name} has other text beside the plan, on line {line}. A wrapper may have printed it: set "
            "terraform_wrapper: false for setup-terraform, or pass --tf-forward-stdout to Terragrunt, and "
            f"keep stderr out of the file. {HOW}"
        )
    return CannotRun(f"{name} is not JSON. It may be the plan as Terraform prints it for people. {HOW}")


def _resources(plan: Any, number: int, name: str) -> list[ResourceChange]:
    try:
        # Terraform leaves the list out only if there is no resource at all.
        if not plan.get("resource_changes") and not plan["planned_values"].get("root_module"):
            return []
        return list(read_changes(plan["resource_changes"], plan.get("configuration") or {}, number))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise CannotRun(f"{name} does not have the resource_changes that Terraform wrote. {HOW}") from None


def _read(path: str, name: str) -> bytes:
    too_large = CannotRun(f"{name} is over {MAX_BYTES >> 20} MB. {SMALLER}")
    try:
        if path == "-":
            content = _at_most(sys.stdin.buffer)
        elif Path(path).stat().st_size > MAX_BYTES:
            raise too_large
        else:
            with Path(path).open("rb") as file:  # A pipe has no size, so the read is bounded too.
                content = _at_most(file)
    except OSError as error:
        raise CannotRun(f"{name} could not be read: {error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise too_large
    return content


def _at_most(file: BinaryIO) -> bytes:
    """Read in parts, since one read reserves memory for all that it might return."""
    parts, size = [], 0
    while size <= MAX_BYTES and (part := file.read(1 << 20)):
        parts.append(part)
        size += len(part)
    return b"".join(parts)


def _check(plan: Any, name: str) -> None:
    fields = plan if isinstance(plan, dict) else {}
    if fields.get("errored"):
        raise CannotRun(
            f"Terraform failed while it made this plan, so it is not whole. Fix that error. {HOW}"
        )
    if "@level" in fields:
        raise CannotRun(f"{name} is the stream of messages that terraform plan -json prints. {HOW}")
    if not {"format_version", "planned_values"} <= fields.keys():
        is_state = "format_version" in fields or {"version", "resources"} <= fields.keys()
        what = "Terraform's state, and not a plan" if is_state else "JSON, but not a plan"
        raise CannotRun(f"{name} is {what}. {HOW}")
    if str(plan["format_version"]).partition(".")[0] != "1":
        raise CannotRun(
            f"{name} has a format_version other than 1.x. Upgrade node-labeler, or use Terraform 1.1 or "
            f"later. {HOW}"
        )
