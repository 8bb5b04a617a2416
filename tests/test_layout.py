"""The import contracts and the architecture page say the same."""

import re
import tomllib

import pytest

from node_labeler_cli.assets import ROOT


@pytest.mark.parametrize("package", ["node_labeler", "node_labeler_cli"])
def test_the_page_lists_the_rooms_that_the_contract_enforces(package):
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (rooms,) = (each for each in contracts if each.get("containers") == [package])
    page = (ROOT / "docs/architecture.md").read_text()
    table = page.partition(f"<!-- test: {package} -->\n")[2].split("\n\n")[0]
    listed = [re.findall(r"`(\w+)", row.split("|")[1]) for row in table.splitlines()[2:]]
    assert listed == [re.findall(r"\w+", layer) for layer in rooms["layers"]]
