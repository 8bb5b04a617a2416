"""Programs import what a release offered by the paths that it had."""

import subprocess
import sys
import zipfile
from importlib import import_module
from inspect import isclass, isfunction

import pytest
from hatchling.builders.wheel import WheelBuilder

from node_labeler_assets import ROOT
from old_paths import IMPORT_EVERYTHING, OFFERED

ROOMS = ("node_labeler.", "node_labeler_cli.")
FRONTS = {
    "Case",
    "Inventory",
    "Patient",
    "Row",
    "Survey",
    "Sweep",
    "Workers",
    "obey_deadlines",
    "arrivals",
    "is_noteworthy",
}


def python(program, folder=None):
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", program], cwd=folder, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_every_module_of_both_releases_gives_its_recorded_names_with_no_warning():
    assert len(python(IMPORT_EVERYTHING.format(offered=OFFERED))) == len(OFFERED) > 150


def test_the_wheel_gives_them_too(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path)
    where = "import sys\nprint(*(sys.modules[name].__file__ for name in {offered}))"
    printed = python((IMPORT_EVERYTHING + where).format(offered=OFFERED), tmp_path)
    assert sum(each.startswith(str(tmp_path)) for each in printed) == len(OFFERED)


def test_an_old_path_gives_the_object_that_the_product_uses():
    for path, names in OFFERED.items():
        for name in names:
            value = getattr(import_module(path), name)
            if (isclass(value) or isfunction(value)) and (home := value.__module__).startswith(ROOMS):
                assert getattr(import_module(home), value.__name__) is value
                assert ("_compat" in import_module(home).__file__) == (name in FRONTS), (path, name)


@pytest.mark.parametrize(
    "statement",
    [
        "import node_labeler.nothing",
        "import node_labeler.survey",
        "import node_labeler.flow.assess",
        "import node_labeler_cli.patient",
        "from node_labeler import nothing",
        "from node_labeler.assess import nothing",
        "from node_labeler.flow.sweep import Nothing",
        "from node_labeler.flow.launch import HOOK_SECONDS",
        "from node_labeler_cli.plan import nothing",
    ],
)
def test_a_name_that_never_existed_fails_as_in_any_package(statement):
    with pytest.raises(ImportError, match=r"No module named|cannot import name"):
        exec(statement)


def test_the_product_loads_nothing_that_is_kept_for_old_programs():
    program = """
import importlib, pathlib, sys
import node_labeler, node_labeler_cli
for package in node_labeler, node_labeler_cli:
    folder = pathlib.Path(package.__file__).parent
    for path in folder.rglob("*.py"):
        if "_compat" not in (parts := path.relative_to(folder.parent).with_suffix("").parts):
            importlib.import_module(".".join(parts).removesuffix(".__init__"))
print(*(name for name, each in sys.modules.items() if "/_compat/" in str(getattr(each, "__file__", ""))))
"""
    assert sorted(python(program)) == ["node_labeler._compat", "node_labeler_cli._compat"]
