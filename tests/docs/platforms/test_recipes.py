"""No recipe saves parameters, or replaces nodes or ends instances without saying so first."""

import re
import tomllib

import pytest

from node_labeler_assets import ROOT

PLATFORMS = ROOT / "docs" / "platforms"


def test_no_page_or_fix_lets_sam_save_parameters():
    patterns = ("*.md", "docs/**/*.md", "terraform/**/*.md", "tools/node_labeler_cli/**/*.py")
    files = [path for pattern in patterns for path in ROOT.glob(pattern)]
    assert ROOT / "README.md" in files
    assert [
        path for path in files if re.search("--guided|--save-params|sam deploy -g", path.read_text())
    ] == []


def test_samconfig_holds_no_stack_name_or_parameters():
    saved = tomllib.loads((ROOT / "samconfig.toml").read_text())["default"]["deploy"]["parameters"]
    assert not saved.keys() & {"stack_name", "parameter_overrides"}


@pytest.mark.parametrize(
    ("risk", "warning"),
    [("ABANDON", r"\*\*[^*]*terminat"), ("kind: (NodePool|AWSMachinePool|NodeConfig)", r"\*\*[^*]*replace")],
)
def test_a_risky_example_is_announced_earlier_in_its_section(risk, warning):
    introductions = {
        (page.name, section[: block.start()])
        for page in PLATFORMS.glob("*.md")
        for section in page.read_text().split("\n## ")
        for block in re.finditer(r"^```\w+\n.*?^```$", section, re.DOTALL | re.MULTILINE)
        if re.search(risk, block[0])
    }
    assert introductions
    assert [name for name, text in introductions if not re.search(warning, text)] == []
