"""No recipe saves parameters or ends instances, or replaces nodes without saying so first."""

import re
import tomllib

from node_labeler_cli.assets import ROOT

PLATFORMS = ROOT / "docs" / "platforms"


def test_no_page_or_fix_lets_sam_save_parameters():
    patterns = ("*.md", "docs/**/*.md", "terraform/**/*.md", "cli/node_labeler_cli/**/*.py")
    files = [path for pattern in patterns for path in ROOT.glob(pattern)]
    assert ROOT / "README.md" in files
    assert [
        path for path in files if re.search("--guided|--save-params|sam deploy -g", path.read_text())
    ] == []


def test_no_page_or_message_gives_a_sam_deploy_that_skips_the_build():
    patterns = ("*.md", "docs/**/*.md", "terraform/**/*.md", "cli/node_labeler_cli/**/*.py")
    recipes = []
    for pattern in patterns:
        for path in ROOT.glob(pattern):
            for built in re.findall(r"(sam build\n)?sam deploy --", path.read_text()):
                recipes.append((str(path.relative_to(ROOT)), bool(built)))
    assert recipes == [("docs/guides/install.md", True)]


def test_samconfig_holds_no_stack_name_or_parameters():
    saved = tomllib.loads((ROOT / "samconfig.toml").read_text())["default"]["deploy"]["parameters"]
    assert not saved.keys() & {"stack_name", "parameter_overrides"}


def test_no_recipe_has_a_hook_that_terminates_instances():
    pages = list(PLATFORMS.glob("*.md"))
    assert pages
    assert [page.name for page in pages if "ABANDON" in page.read_text()] == []


def test_an_example_that_replaces_nodes_is_announced_earlier_in_its_section():
    risk, warning = "kind: (NodePool|AWSMachinePool|NodeConfig)", r"\*\*[^*]*replace"
    introductions = {
        (page.name, section[: block.start()])
        for page in PLATFORMS.glob("*.md")
        for section in page.read_text().split("\n## ")
        for block in re.finditer(r"^```\w+\n.*?^```$", section, re.DOTALL | re.MULTILINE)
        if re.search(risk, block[0])
    }
    assert introductions
    assert [name for name, text in introductions if not re.search(warning, text)] == []
