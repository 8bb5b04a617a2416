"""An installation that the Terraform module made. It has no stack, so its launch function describes it."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from node_labeler.settings import ENVIRONMENT, stack_name

TAG_PREFIX = "node-labeler."
TAGGED_PARAMETERS = ("WatchInstances", "BatchLaunches", "CreateAccessEntry")
"""The parameters that commands need and that are not in the function's environment."""
_NAME_ENDINGS = {
    "InstanceRule": "watch",
    "LaunchFunction": "launch",
    "LaunchQueue": "launches",
    "LaunchRule": "launch",
    "SweepFunction": "sweep",
    "SweepFunctionEachMinute": "sweep",
}


def launch_function_name(cluster: str) -> str:
    return name_of("LaunchFunction", cluster)


def sweep_name(cluster: str) -> str:
    return name_of("SweepFunction", cluster)


def name_of(logical_id: str, cluster: str) -> str:
    """Return the module's name for a resource of the template."""
    return f"{_short_name(cluster)}-{_NAME_ENDINGS[logical_id]}"


def _short_name(cluster: str) -> str:
    """The module shortens a long name in the same way, because Lambda allows 64 characters."""
    name = stack_name(cluster)
    if len(name) > 57:
        name = f"{name[:48]}-{sha256(name.encode()).hexdigest()[:8]}"
    return name


def parameters_of(function: Mapping[str, Any]) -> dict[str, str]:
    """Return the module's variables in a GetFunction reply, under the names of the stack's parameters."""
    variables = function["Configuration"].get("Environment", {}).get("Variables", {})
    tags = function.get("Tags", {})
    parameters = {}
    for name, variable in ENVIRONMENT.items():
        if variable in variables:
            parameters[name] = variables[variable]
    for name in TAGGED_PARAMETERS:
        if TAG_PREFIX + name in tags:
            parameters[name] = tags[TAG_PREFIX + name]
    return parameters


def outputs_of(function: Mapping[str, Any]) -> dict[str, str]:
    configuration = function["Configuration"]
    name = configuration["FunctionName"]
    return {
        "Version": function.get("Tags", {}).get(f"{TAG_PREFIX}version", ""),
        "RoleArn": configuration["Role"],
        "LaunchFunction": name,
        "LogGroup": configuration.get("LoggingConfig", {}).get("LogGroup", f"/aws/lambda/{name}"),
        "DeadLetterQueueArn": configuration.get("DeadLetterConfig", {}).get("TargetArn", ""),
    }


def status_of(function: Mapping[str, Any]) -> str:
    """Return the status that a stack would have in the function's place."""
    configuration = function["Configuration"]
    if configuration.get("State") == "Failed":
        return "CREATE_FAILED"
    return "UPDATE_FAILED" if configuration.get("LastUpdateStatus") == "Failed" else "CREATE_COMPLETE"
