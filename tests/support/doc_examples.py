"""Find a page's examples by their markers, so that better wording breaks no test."""

import re


def examples(text, name):
    """Each code block or table that follows the comment `<!-- test: NAME -->`."""
    pattern = rf"(?m)^<!-- test: {name} -->\n(?:```\w+\n((?s:.*?))^```$|((?:\|.*\n)+))"
    return [block or rows for block, rows in re.findall(pattern, text)]
