"""Find a page's examples by their markers, so that better wording breaks no test."""

import re
from textwrap import dedent

from node_labeler_cli.assets import ROOT


def examples(text, name):
    """Each code block or table that follows the comment `<!-- test: NAME -->`."""
    pattern = rf"(?m)^ *<!-- test: {name} -->\n(?:( *`{{3,}})\w+\n((?s:.*?))^\1$|((?:\|.*\n)+))"
    return [dedent(block) or rows for _, block, rows in re.findall(pattern, text)]


def marked(page, name):
    found = examples((ROOT / page).read_text(), name)
    assert found, f"{page} has nothing marked {name}"
    return found


def script(page, name):
    """A page's marked commands, for the sandbox's cluster."""
    return "".join(marked(page, name)).replace("prod", "sandbox")
