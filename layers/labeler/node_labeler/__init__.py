"""Give autoscaled Kubernetes Nodes the labels and taints that their AWS tags ask for.

The names in `__all__` are the library's API. Every name that release 0.1.0 had also keeps working in its own
module. Anything else is private, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from node_labeler import _compat

if TYPE_CHECKING:
    from node_labeler.decide.decision import Outcome
    from node_labeler.decide.totals import Totals
    from node_labeler.flow.events import parse_event
    from node_labeler.flow.labeler import Labeler
    from node_labeler.flow.launch import run_launches
    from node_labeler.flow.sweep import run_sweep
    from node_labeler.model import Action, Launch
    from node_labeler.reasons import Failure, HookState, Reason
    from node_labeler.runtime import Runtime
    from node_labeler.settings import Settings
    from node_labeler.timing import Deadline

__version__ = "0.3.0"
__path__.append(_compat.folder("moved"))

__all__ = [
    "Action",
    "Deadline",
    "Failure",
    "HookState",
    "Labeler",
    "Launch",
    "Outcome",
    "Reason",
    "Runtime",
    "Settings",
    "Totals",
    "parse_event",
    "run_launches",
    "run_sweep",
]

_HOMES = "model reasons settings timing decide.totals flow.events flow.launch flow.sweep runtime"


def __getattr__(name: str) -> object:
    # The lightest modules are searched first, so that `node-labeler check` does not have to load boto3.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    homes = (import_module(f"{__name__}.{each}") for each in _HOMES.split())
    return next(getattr(home, name) for home in homes if hasattr(home, name))
