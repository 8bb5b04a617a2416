"""The version's one source is `node_labeler.__version__`. These hold each copy to it."""

import re

import stack_template
from node_labeler import __version__
from node_labeler_cli.assets import ROOT

NUMBER = r"(\d+\.\d+\.\d+)(?!\.?\d)"
# Prose may speak of any release. These forms choose one to install, or say which one this is.
IN_DOCS = rf"(?:\?ref=v?|\brev: v?|node-labeler(?:\.git)?@v?|node[-_]labeler(?:==|-| )v?|`v){NUMBER}"
# A bare `version` is a provider's or another module's, unless it is a local value.
IN_TERRAFORM = (
    rf'(?:\?ref=v?|(?:(?<!required)(?<!kubernetes)(?<!cluster)_version|release|_VERSION|[.:_]version"|\bVersion"?)\s*=\s*"){NUMBER}',
    rf'(?ms)^locals \{{(?:(?!^\}}).)*?^  version\s*=\s*"{NUMBER}',
)


def copies(patterns, *globs):
    paths = [path for glob in globs for path in ROOT.glob(glob) if ".terraform" not in path.parts]
    return {
        (str(path.relative_to(ROOT)), version)
        for path in paths
        for pattern in patterns
        for version in re.findall(pattern, path.read_text())
    }


def test_the_stack_reports_this_version():
    assert stack_template.source()["Outputs"]["Version"]["Value"] == __version__


def test_the_docs_install_this_version():
    found = copies([IN_DOCS], "*.md", "docs/**/*.md", "terraform/**/*.md")
    assert found
    assert {(path, version) for path, version in found if version != __version__} == set()


def test_the_terraform_module_reports_this_version():
    found = copies(IN_TERRAFORM, "terraform/**/*.tf")
    assert found
    assert {(path, version) for path, version in found if version != __version__} == set()
