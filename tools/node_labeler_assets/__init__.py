"""Where the functions, manifests and template are: inside this package in a wheel, else in the checkout."""

from pathlib import Path

_HERE = Path(__file__).resolve().parent

ROOT = _HERE if (_HERE / "manifests").is_dir() else _HERE.parents[1]
FUNCTIONS = ROOT / "functions"
MANIFESTS = ROOT / "manifests"
TEMPLATE = ROOT / "template.yaml"
