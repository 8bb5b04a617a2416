"""The tag `node-labeler.kept`, which tells a group's own node-template tags from those that `enroll` added.

Its value is a list of items:

    label/team      The group already had this tag.
    label/team=ml   The group had it with this value, and `enroll` wrote another.
    +1f0c39ab       The digest of a tag that `enroll` wrote.

The digests let us recognise our copies after the tags that they mirror were edited or deleted. The key has
a dot, not a colon, because the functions refuse an unknown `node-labeler:` tag.
"""

import hashlib
import re
import textwrap
from collections.abc import Mapping, Set
from dataclasses import dataclass
from urllib.parse import quote, unquote

from node_labeler.tags.autoscaler import PREFIX
from node_labeler_cli.preview.tag_limits import MAX_VALUE

KEPT_TAG = "node-labeler.kept"

_RECORD_KEY = re.compile(rf"{re.escape(KEPT_TAG)}(\.\d+)?")
_TEMPLATE_KEY = re.compile(rf"{re.escape(PREFIX)}(label|taint)/[\w./-]+", re.ASCII)


@dataclass(frozen=True)
class TemplateTags:
    """A group's node-template tags for labels and taints, by who wrote them."""

    theirs: Mapping[str, str]
    """The group's own tags, with the values that they had before `enroll`."""
    written: Set[str]
    """The keys whose present value `enroll` wrote. Those that are also in `theirs` were overwritten."""


def record_keys(tags: Mapping[str, str]) -> list[str]:
    return sorted(filter(_RECORD_KEY.fullmatch, tags))


def read_record(tags: Mapping[str, str], mirrors: Set[str]) -> TemplateTags:
    """Sort the group's node-template tags by who wrote them.

    If there is no record, the tags in `mirrors` count as ours, since they are exact copies of our tags.
    """
    present = {key: value for key, value in tags.items() if _TEMPLATE_KEY.fullmatch(key)}
    keys = record_keys(tags)
    items = [item for key in keys for item in tags[key].split()]
    written = {key for key, value in present.items() if _digest(key, value) in items} if keys else mirrors
    theirs = {key: value for key, value in present.items() if key not in written}
    for item in items:
        name, equals, value = item.partition("=")
        if equals and PREFIX + name in written:
            theirs[PREFIX + name] = unquote(value)
    return TemplateTags(theirs, written)


def spell_record(theirs: Mapping[str, str], written: Mapping[str, str], evident: Set[str]) -> dict[str, str]:
    """Return the record as tags.

    None is needed if every node-template tag is `evident`, as an exact copy of the group's own tags.
    """
    if not theirs and written.keys() <= evident:
        return {}
    items = [_item(key, theirs[key] if key in written else None) for key in sorted(theirs)]
    items += sorted(_digest(key, value) for key, value in written.items())
    values = textwrap.wrap(" ".join(items), MAX_VALUE, break_on_hyphens=False)
    return {KEPT_TAG + (f".{n}" if n > 1 else ""): value for n, value in enumerate(values, 1)}


def can_record(key: str, value: str) -> bool:
    """Say whether the record has room for this value, so that it could be put back."""
    return len(_item(key, value)) <= MAX_VALUE


def _item(key: str, value: str | None) -> str:
    return key.removeprefix(PREFIX) + ("" if value is None else "=" + quote(value, safe=":/"))


def _digest(key: str, value: str) -> str:
    return "+" + hashlib.sha256(f"{key}={value}".encode()).hexdigest()[:8]
