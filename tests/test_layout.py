"""The folders, the import contracts and the architecture page say the same."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from node_labeler_cli.assets import ROOT

LIBRARY = Path("layers/labeler/node_labeler")


@pytest.mark.parametrize(("folder", "most"), [(LIBRARY, 8), ("cli/node_labeler_cli", 3)])
def test_few_files_lie_outside_a_room(folder, most):
    assert len([each for each in (ROOT / folder).iterdir() if each.is_file()]) <= most


def test_the_page_lists_the_layers_that_the_contract_enforces():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (rooms,) = (each for each in contracts if each.get("containers") == ["node_labeler"])
    table = (
        (ROOT / "docs/architecture.md").read_text().partition("<!-- test: layers -->\n")[2].split("\n\n")[0]
    )
    listed = [re.findall(r"`(\w+)", row.split("|")[1]) for row in table.splitlines()[2:]]
    assert listed == [re.findall(r"\w+", layer) for layer in rooms["layers"]]


@pytest.mark.parametrize("module", ["decide/shortfall.py", "decide/new.py", "tags/new.py", "own_keys.py"])
def test_the_lint_fails_if_any_pure_module_imports_a_client(tmp_path, module):
    for name in ["layers", "cli"]:
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    with (tmp_path / LIBRARY / module).open("a") as file:
        file.write("\nimport boto3\n")
    done = subprocess.run(
        [Path(sys.executable).with_name("lint-imports")],
        cwd=tmp_path,
        env={"PYTHONPATH": "layers/labeler:cli"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Decisions do no I/O and read no clock BROKEN" in done.stdout) == (1, True)
