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

_MODULES = {
    "Action": "model",
    "Deadline": "timing",
    "Failure": "reasons",
    "HookState": "reasons",
    "Labeler": "flow.labeler",
    "Launch": "model",
    "Outcome": "decide.decision",
    "Reason": "reasons",
    "Runtime": "runtime",
    "Settings": "settings",
    "Totals": "decide.totals",
    "parse_event": "flow.events",
    "run_launches": "flow.launch",
    "run_sweep": "flow.sweep",
}


def __getattr__(name: str) -> object:
    # Each name is imported on first use, so that `node-labeler check` does not have to load boto3.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
