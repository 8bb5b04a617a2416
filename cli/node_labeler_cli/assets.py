"""Where the shipped files are: inside this package in a wheel, and otherwise in the checkout."""

from pathlib import Path

_HERE = Path(__file__).resolve().parent

ROOT = _HERE / "shipped" if (_HERE / "shipped").is_dir() else _HERE.parents[1]
FUNCTIONS = ROOT / "functions"
LAYER_BUILD = ROOT / "layers" / "labeler" / "build.py"
MANIFESTS = ROOT / "manifests"
POLICIES = ROOT / "policies"
TEMPLATE = ROOT / "template.yaml"
