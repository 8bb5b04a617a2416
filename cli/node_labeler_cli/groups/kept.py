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
from collections.abc import Collection, Iterable, Mapping, Set
from dataclasses import dataclass
from urllib.parse import quote, unquote

from node_labeler.tags.autoscaler import PREFIX
from node_labeler_cli.preview.live_pools import propagated_keys
from node_labeler_cli.preview.tag_limits import MAX_VALUE
from node_labeler_cli.session.groups import GroupDetails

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

    @property
    def overwritten(self) -> dict[str, str]:
        """Return the group's own tags that `enroll` overwrote, with their earlier values."""
        return {key: value for key, value in self.theirs.items() if key in self.written}

    def propagated_by(self, group: GroupDetails) -> set[str]:
        """Return the keys of the group's own tags that propagate at launch."""
        return propagated_keys(group.raw) & self.theirs.keys()


def record_keys(keys: Iterable[str]) -> list[str]:
    """Return the keys of the tags that hold the record. A long one is spread over several."""
    return sorted({key for key in keys if _RECORD_KEY.fullmatch(key)})


def read_record(tags: Mapping[str, str], exact_copies: Set[str]) -> TemplateTags:
    """Sort the group's node-template tags by who wrote them.

    If there is no record, the `exact_copies` of our tags count as ours.
    """
    present = {key: value for key, value in tags.items() if _TEMPLATE_KEY.fullmatch(key)}
    items = []
    for key in record_keys(tags):
        items += tags[key].split()

    if record_keys(tags):
        written = {key for key, value in present.items() if _digest(key, value) in items}
    else:
        written = set(exact_copies)

    theirs = {key: value for key, value in present.items() if key not in written}
    for item in items:
        name, has_value, saved_value = item.partition("=")
        if has_value and PREFIX + name in written:
            theirs[PREFIX + name] = unquote(saved_value)
    return TemplateTags(theirs, written)


def spell_record(theirs: Mapping[str, str], written: Collection[tuple[str, str]]) -> dict[str, str]:
    """Return the record as tags. `written` has the key and value of each copy, and may repeat a key."""
    written_keys = {key for key, _ in written}
    items = []
    for key in sorted(theirs):
        if key in written_keys:
            items.append(_item_with_value(key, theirs[key]))
        else:
            items.append(key.removeprefix(PREFIX))
    items += sorted({_digest(key, value) for key, value in written})

    record = {}
    values = textwrap.wrap(" ".join(items), MAX_VALUE, break_on_hyphens=False)
    for number, value in enumerate(values, start=1):
        key = KEPT_TAG if number == 1 else f"{KEPT_TAG}.{number}"
        record[key] = value
    return record


def can_record(key: str, value: str) -> bool:
    """Say whether the record has room for this value, so that it could be put back."""
    return len(_item_with_value(key, value)) <= MAX_VALUE


def _item_with_value(key: str, value: str) -> str:
    return key.removeprefix(PREFIX) + "=" + quote(value, safe=":/")


def _digest(key: str, value: str) -> str:
    return "+" + hashlib.sha256(f"{key}={value}".encode()).hexdigest()[:8]
