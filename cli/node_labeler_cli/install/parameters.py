"""The values that come before anything that is found: the operator's, and the stack's. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass

from node_labeler.settings import ENVIRONMENT, Settings
from node_labeler_cli.install.installations import Installations
from node_labeler_cli.install.request import InstallRequest
from node_labeler_cli.install.stack_state import to_update
from node_labeler_cli.install.template import parameter_defaults

NETWORK = ("SubnetIds", "SecurityGroupIds")
_NEW_DEFAULTS = ("MaxRemovals", "ReadClusterTags", "WatchInstances")


@dataclass(frozen=True)
class FoundValue:
    """A value that `install` chose, and why."""

    value: str
    reason: str


def new_defaults(request: InstallRequest, installations: Installations) -> dict[str, FoundValue]:
    stack = to_update(installations.stack)
    if stack is None or not stack.has_old_defaults:
        return {}
    reason = (
        f"This is the default since 0.4.0. The stack is version {stack.version}, "
        "whose old default cannot be told from a choice."
    )
    defaults = parameter_defaults()
    return {
        name: FoundValue(defaults[name], reason) for name in _NEW_DEFAULTS if name not in request.parameters
    }


def given_values(request: InstallRequest, installations: Installations) -> dict[str, str]:
    """--set wins, then an old stack's new defaults, and then the stack's own values."""
    values = {"ClusterName": installations.cluster}
    if stack := to_update(installations.stack):
        known = parameter_defaults()
        for name, value in stack.parameters.items():
            if name in known and (value or name not in NETWORK):
                values[name] = value
    for name, finding in new_defaults(request, installations).items():
        values[name] = finding.value

    # The two only work as a pair, so emptying one takes the functions out of the VPC.
    if any(request.parameters.get(name) == "" for name in NETWORK):
        values.update(dict.fromkeys(NETWORK, ""))
    return values | dict(request.parameters)


def settings_of(parameters: Mapping[str, str]) -> Settings:
    return Settings.read({variable: parameters.get(name, "") for name, variable in ENVIRONMENT.items()})


def ids_in(value: str) -> list[str]:
    return value.split(",") if value else []
