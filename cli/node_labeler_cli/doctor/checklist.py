"""Every check, in the order in which they are shown. A new check is one function, and one line here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from node_labeler_cli.doctor import access, autoscaler, changes, hooks, installation, node_roles, nodes, tags
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.doctor.problems import Problem


@dataclass(frozen=True)
class Check:
    name: str
    """What the JSON output calls the check."""
    title: str
    """What is true if the check passes."""
    find_problems: Callable[[Patient], Iterator[Problem]]


CHECKS = [
    Check("stack", "node-labeler is installed", installation.stack),
    Check("version", "The command and the installation have the same version", installation.version),
    Check("one-stack", "No other installation serves the cluster", installation.one_stack),
    Check("access-entry", "The functions' role has an access entry", access.access_entry),
    Check("probe", "The function reaches AWS and the cluster, with the rights it needs", access.probe),
    Check("schedule", "The sweep's schedule is on", installation.schedule),
    Check("concurrency", "Lambda's concurrency quota allows a large scale-out", installation.concurrency),
    Check("brake", "Every loss of a label or taint waits for approval", changes.brake),
    Check("hooks", "Hooks have the right name, timeout and default result", hooks.hooks),
    Check("unhooked", "Tagged groups are labelled, with or without a hook", hooks.unhooked),
    Check("tags", "Tags are valid", tags.tags),
    Check(
        "autoscaler",
        "Cluster Autoscaler knows the roles and taints of groups that can be empty",
        autoscaler.autoscaler,
    ),
    Check("node-roles", "Nodes cannot write tags", node_roles.node_roles),
    Check("gated", "No Node is stuck behind the gate", nodes.gated),
    Check("held", "No instance is held", nodes.held),
    Check("unmatched", "Every instance has its Node", nodes.unmatched),
    Check("blocked", "No serving Node needs a fix or an approval", changes.blocked),
    Check("paused", "No Node is paused", changes.paused),
    Check("alarms", "No alarm is firing", installation.alarms),
]
