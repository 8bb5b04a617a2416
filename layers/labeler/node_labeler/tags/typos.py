"""Recognise a tag key that nearly spells one of ours, such as node_labeler:roles."""

import re
from collections.abc import Sequence
from functools import lru_cache

_WORD = re.compile(r"[^\W_]+")


@lru_cache(maxsize=4096)
def resembled_tag(key: str, tags: Sequence[str]) -> str | None:
    """Return the tag that the key nearly spells, followed by the key's own suffix.

    The two may differ only in punctuation or by one letter.
    """
    spelled = {"".join(_WORD.findall(tag)): tag for tag in tags}
    stem = ""
    for word in _WORD.finditer(key.lower()):
        stem += word[0]
        for letters, tag in spelled.items():
            if _within_one_letter(stem, letters):
                suffix = key.lower()[word.end() :].strip()[1:]
                return f"{tag}:{suffix}" if suffix else tag
    return None


def _within_one_letter(one: str, other: str) -> bool:
    """Say whether at most one letter was added, dropped, replaced or swapped with its neighbour."""
    if abs(len(one) - len(other)) > 1:
        return False
    start = next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), None)
    if start is None:
        return True
    one, other = one[start:], other[start:]
    return one[1:] in {other, other[1:]} or one == other[1:] or one[1::-1] + one[2:] == other
