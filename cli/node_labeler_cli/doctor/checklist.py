"""Every check, in the order in which they are shown. A new check is one function, and one line here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from node_labeler_cli.doctor import (
    access,
    alarms,
    autoscaler,
    changes,
    hooks,
    installation,
    node_roles,
    nodes,
    rules,
    tags,
)
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.doctor.problems import Problem


@dataclass(frozen=True)
class Check:
    name: str
    """What the JSON output calls the check."""
    title: str
    """What is checked. It claims nothing, so that it reads rightly after "ok" and after "FAIL"."""
    find_problems: Callable[[Patient], Iterator[Problem]]


CHECKS = [
    Check("stack", "Installation", installation.stack),
    Check("version", "Version", installation.version),
    Check("one-stack", "Number of installations", installation.one_stack),
    Check("access-entry", "Access entry", access.access_entry),
    Check("probe", "The function's access to AWS and the cluster", access.probe),
    Check("schedule", "The sweep's schedule", rules.schedule),
    Check("launch-rule", "Delivery of hook events", rules.launch_rule),
    Check("instance-rule", "Delivery of EC2 events", rules.instance_rule),
    Check("concurrency", "Lambda's concurrency quota", installation.concurrency),
    Check("brake", "Approval of losses", changes.brake),
    Check("hooks", "Hook settings", hooks.hooks),
    Check("unhooked", "Hook coverage", hooks.unhooked),
    Check("cluster-tags", "Reading of cluster and node group tags", tags.cluster_tags),
    Check("tags", "Tags", tags.tags),
    Check("autoscaler", "Cluster Autoscaler's view of empty groups", autoscaler.autoscaler),
    Check("node-roles", "The nodes' IAM roles", node_roles.node_roles),
    Check("gated", "Lifting of gates", nodes.gated),
    Check("held", "Release of new instances", nodes.held),
    Check("unmatched", "Matching of instances to Nodes", nodes.unmatched),
    Check("blocked", "Changes to serving Nodes", changes.blocked),
    Check("paused", "Pauses", changes.paused),
    Check("alarms", "Alarms", alarms.firing),
    Check("notifications", "Alarm notifications", alarms.notifications),
]
