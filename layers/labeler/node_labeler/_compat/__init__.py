"""All that exists only for programs written against an earlier release.

`moved/` is on the package's `__path__`, so each file there is a module under its old name. The other modules
here hold what left a module that still exists, and are loaded only when a program asks for such a name.
"""

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path

Left = Mapping[str, tuple[str, str]]
"""For each module, the module that now has the names which left it, and those names."""

_LEFT = {
    "node_labeler.aws.calls": (f"{__name__}.calls", "obey_deadlines"),
    "node_labeler.flow.arrivals": (f"{__name__}.arrivals", "FEW_NAMES arrivals"),
    "node_labeler.flow.labeler": (f"{__name__}.limits", "HOOK_SECONDS PLAIN_ATTEMPTS WRITE_ATTEMPTS"),
    "node_labeler.flow.launch": (f"{__name__}.limits", "LAST_LOOK_SECONDS"),
    "node_labeler.flow.sweep": (
        f"{__name__}.sweep",
        "CASE_SECONDS LAST_WRITE_SECONDS LONG_GATED Sweep is_noteworthy",
    ),
}


def folder(name: str) -> str:
    """Return the path of a folder of old modules, for a package's `__path__`."""
    return str(Path(__file__).with_name(name))


def names_that_left(module: str, left: Left = _LEFT) -> Callable[[str], object]:
    """Return a `__getattr__` for the module."""
    home, names = left[module]

    def find(name: str) -> object:
        if name not in names.split():
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(import_module(home), name)

    return find
