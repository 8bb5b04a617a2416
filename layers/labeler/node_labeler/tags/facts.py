"""Labels whose values come from EC2's own record of the instance."""

import hashlib
import re

from node_labeler.model import MAX_NAME, Entry, Instance, value_problem
from node_labeler.records import FACT_PREFIX, FACTS
from node_labeler.tags.items import BadItem

_DIGEST_LENGTH = 16
_SHORTENED = re.compile(rf".*--[0-9a-f]{{{_DIGEST_LENGTH}}}")


def parse_fact(item: str) -> str:
    fact = item.lower().replace("_", "-")
    if fact not in FACTS:
        raise BadItem(item, f"it is not a fact; use {', '.join(FACTS)}")
    return fact


def fact_label(fact: str, instance: Instance, group_name: str) -> Entry | None:
    values = {
        "instance-profile": instance.profile,
        "group": group_name,
        "capacity-type": instance.capacity_type,
    }
    return Entry(FACT_PREFIX + fact, label_value(values[fact])) if values[fact] else None


def label_value(text: str) -> str:
    """Return `text` if it is a valid label value, or else a valid substitute that no other text maps to."""
    # A name that merely looks shortened is shortened too, or it could pose as another.
    if not value_problem(text) and not _SHORTENED.fullmatch(text):
        return text
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:_DIGEST_LENGTH]
    stem = re.sub(r"[^A-Za-z0-9_.]+", "-", text).strip("-_.") or "x"
    return f"{stem[: MAX_NAME - _DIGEST_LENGTH - 2]}--{digest}"
