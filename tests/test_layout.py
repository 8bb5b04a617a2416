"""The import contracts and the architecture page say the same."""

import re
import tomllib

from node_labeler_cli.assets import ROOT


def test_the_page_lists_the_layers_that_the_contract_enforces():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (rooms,) = (each for each in contracts if each.get("containers") == ["node_labeler"])
    table = (
        (ROOT / "docs/architecture.md").read_text().partition("<!-- test: layers -->\n")[2].split("\n\n")[0]
    )
    listed = [re.findall(r"`(\w+)", row.split("|")[1]) for row in table.splitlines()[2:]]
    assert listed == [re.findall(r"\w+", layer) for layer in rooms["layers"]]
