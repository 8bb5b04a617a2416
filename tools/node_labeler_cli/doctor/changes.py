"""Checks of the brake, its approvals, and the changes that wait for a person."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date

from node_labeler.decide.brake import approves
from node_labeler.decide.totals import blocked_nodes
from node_labeler.model import NodeGroup
from node_labeler.own_keys import PAUSE, is_paused
from node_labeler.reasons import Reason
from node_labeler.tags.approvals import OFFERED_FOR, parse_approvals
from node_labeler.tags.items import BadItem
from node_labeler.tags.resource import APPROVE_TAG, kind_of, split_tag
from node_labeler_cli.doctor.checks import Problem
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.plan.view import alike_messages, subject_of
from node_labeler_cli.shared.inventory import Row
from node_labeler_cli.shared.tag_review import instance_tags


def brake(patient: Patient) -> Iterator[Problem]:
    deployed, limit = patient.working_stack, patient.settings.max_removals
    if limit == 0:
        return
    cause = (
        "MaxRemovals is empty, so one deleted tag can strip every Node of a group within a minute."
        if limit is None
        else f"MaxRemovals is {limit}, so an edit that reaches few Nodes in each sweep needs no approval, "
        "and nor does a taint for every Node."
    )
    fix = f"To make every loss wait for approval, {deployed.how_to_set('MaxRemovals', '0')}."
    yield Problem(cause, fix, serious=False)


def approvals(patient: Patient) -> Iterator[Problem]:
    snapshot, _ = patient.sources
    groups = snapshot.groups
    if isinstance(snapshot.cluster_tags, Mapping):
        for key, items in _needless(snapshot.cluster_tags, patient.rows).items():
            yield _no_longer_needed(patient, f"Cluster {patient.settings.cluster_name}", key, items)
    in_group: dict[str | None, list[Row]] = defaultdict(list)
    for row in patient.rows:
        in_group[row.outcome.group].append(row)
    for name in patient.inventory.hooks:
        for key, items in _needless(groups[name].tags, in_group[name]).items():
            yield _no_longer_needed(patient, f"Group {name}", key, items)
        if isinstance(managed := snapshot.node_groups.get(name), NodeGroup):
            for key, items in _needless(managed.tags, in_group[name]).items():
                yield _no_longer_needed(patient, f"Node group {managed.name}", key, items)
    yield from _instance_approvals(patient)


def _instance_approvals(patient: Patient) -> Iterator[Problem]:
    today = patient.inventory.labeler.clock().date()
    on_instances: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in patient.rows:
        if row.subject:
            for key, items in _needless(instance_tags(row.subject, patient.settings, today), [row]).items():
                on_instances[key, items].append(row)
    for (key, items), rows in on_instances.items():
        yield _no_longer_needed(patient, f"Instance {subject_of(rows)}", key, items)


def blocked(patient: Patient) -> Iterator[Problem]:
    rows = (row for row in patient.rows if not row.action and blocked_nodes(row.work, row.outcome))
    for same in alike_messages(rows):
        yield Problem(f"{subject_of(same)}: {same[0].outcome.reason}. {same[0].explanation}")


def paused(patient: Patient) -> Iterator[Problem]:
    for node in filter(is_paused, patient.inventory.snapshot.nodes):
        yield Problem(
            f"Node {node.name} is paused, so it does not follow its tags.",
            f"To resume, run kubectl label node {node.name} {PAUSE}-",
            serious=False,
        )


def _needless(tags: Mapping[str, str], rows: list[Row]) -> dict[str, str]:
    """For each approve tag that has no date, list the items that approve no pending loss of these rows."""
    # These reasons hide what the Node is about to lose.
    if any(row.outcome.reason in {Reason.INVALID_TAGS, Reason.PAUSED} for row in rows):
        return {}
    needless = {}
    for key in (key for key in tags if kind_of(key) == APPROVE_TAG):
        with suppress(BadItem):  # It approves nothing, and the check of the tags says so.
            approved, last_day = parse_approvals(split_tag(key, tags[key])[1])
            items = [item for item in sorted(set(approved)) if not _approves_a_loss(item, rows)]
            if items and last_day == date.max:
                needless[key] = " ".join(items)
    return needless


def _approves_a_loss(item: str, rows: list[Row]) -> bool:
    return any(approves({item}, loss.entry) for row in rows for loss in row.losses)


def _no_longer_needed(patient: Patient, holder: str, key: str, items: str) -> Problem:
    last_day = patient.inventory.labeler.clock().date() + OFFERED_FOR
    return Problem(
        f"{holder}: the tag {key} approves the loss of {items}, which no Node is about to lose.",
        f"Remove those items, delete the tag, or add until:{last_day} to it so that it expires. "
        "Otherwise it approves the next mistake too.",
        serious=False,
    )
