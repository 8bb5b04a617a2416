"""Each module that a release had, with the names that `released.txt` records for it."""

from node_labeler_assets import ROOT
from node_labeler_release import record

_RECORD = record.loads((ROOT / "released.txt").read_text())
_MODULES = {
    *(section.split()[1] for section in _RECORD if section.startswith("module ")),
    *(name for path in ROOT.glob("tests/compat/modules-*.txt") for name in path.read_text().split()),
}
OFFERED = {name: sorted(_RECORD.get(f"module {name}", ())) for name in sorted(_MODULES)}

IMPORT_EVERYTHING = """
for module, names in {offered}.items():
    exec(f"import {{module}}")
    for name in names:
        exec(f"from {{module}} import {{name}}", {{}})
    print(module)
"""
"""A program that prints each module once it has imported the module and its names."""
