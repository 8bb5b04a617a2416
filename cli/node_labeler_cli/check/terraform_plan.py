"""The output of `terraform show -json`, which holds the old values beside the new."""

import json
import re

_PLANNED = "planned_values"
_PUNCTUATION = re.compile(r"[\s:,]*+")


def only_planned(text: str) -> str:
    """Return a plan's planned values, on the lines where they stood. Return any other text as it is."""
    if not _is_plan(text):
        return text
    key, end = None, text.index("{") + 1
    while key != _PLANNED:
        key, _, end = _next_value(text, end)
        _, start, end = _next_value(text, end)
    return "\n" * text.count("\n", 0, start) + text[start:end]


def _is_plan(text: str) -> bool:
    try:
        document = json.loads(text) if f'"{_PLANNED}"' in text else None
    except ValueError:
        return False
    return isinstance(document, dict) and document.keys() >= {"format_version", _PLANNED}


def _next_value(text: str, position: int) -> tuple[object, int, int]:
    gap = _PUNCTUATION.match(text, position)
    assert gap is not None
    value, end = json.JSONDecoder().raw_decode(text, gap.end())
    return value, gap.end(), end
