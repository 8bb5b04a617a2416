"""Checks of the brake, and of the changes that wait for a person."""

from collections.abc import Iterator

from node_labeler import __version__
from node_labeler.flow.sweep.totals import blocked_nodes
from node_labeler.own_keys import PAUSE, is_paused
from node_labeler_cli.doctor.causes import causes
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.doctor.problems import Problem
from node_labeler_cli.preview.alike import subject_of


def brake(patient: Patient) -> Iterator[Problem]:
    deployed = patient.working_stack
    if deployed.has_brake:
        return
    if deployed.has_old_defaults:
        way = deployed.how_to_set("MaxRemovals", "0")
        if deployed.by_terraform:
            way = f"move to {__version__}, and {way}"
        yield Problem(
            f"The {deployed.title} is version {deployed.version} and has no MaxRemovals of 0, so a deleted "
            "tag can strip serving Nodes with no approval.",
            f"To make every loss wait for approval, {way}",
            serious=False,
        )
    else:
        yield Problem(
            "MaxRemovals is unlimited, so one deleted tag can strip every Node of a group within a minute.",
            f"To make every loss wait for approval, {deployed.how_to_set('MaxRemovals', '0')}",
            serious=False,
        )


def blocked(patient: Patient) -> Iterator[Problem]:
    # An instance that waits on our hook is not serving, and the check of held instances reports it.
    serving = [row for row in patient.rows if not row.action]
    rows = [row for row in serving if blocked_nodes(row.work, row.outcome)]
    for same, cause in causes(rows):
        yield Problem(f"{subject_of(same)}: {cause}")


def paused(patient: Patient) -> Iterator[Problem]:
    for node in filter(is_paused, patient.inventory.snapshot.nodes):
        yield Problem(
            f"Node {node.name} is paused, so it does not follow its tags.",
            f"To resume, run kubectl label node {node.name} {PAUSE}-",
            serious=False,
        )
