"""Checks of the brake, its approvals, and the changes that wait for a person."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from node_labeler.decide.brake import approves
from node_labeler.decide.totals import blocked_nodes
from node_labeler.model import NodeGroup, Owner
from node_labeler.own_keys import PAUSE, is_paused
from node_labeler.reasons import Reason
from node_labeler.tags.resource import APPROVE_TAG, Resource, canonical
from node_labeler_cli.doctor.checks import Problem
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.plan.view import alike_messages, subject_of
from node_labeler_cli.shared.inventory import Row


def brake(patient: Patient) -> Iterator[Problem]:
    deployed = patient.working_stack
    if patient.settings.max_removals is None:
        yield Problem(
            "MaxRemovals is empty, so one deleted tag can strip every Node of a group within a minute.",
            f"To set a limit, {deployed.how_to_set('MaxRemovals', '1')}.",
            serious=False,
        )


def approvals(patient: Patient) -> Iterator[Problem]:
    snapshot, _ = patient.sources
    groups = snapshot.groups
    if isinstance(snapshot.cluster_tags, Mapping):
        for key, items in _needless(snapshot.cluster_tags, patient.rows).items():
            yield _no_longer_needed(f"Cluster {patient.settings.cluster_name}", key, items)
    in_group: dict[str | None, list[Row]] = defaultdict(list)
    for row in patient.rows:
        in_group[row.outcome.group].append(row)
    for name in patient.inventory.hooks:
        for key, items in _needless(groups[name].tags, in_group[name]).items():
            yield _no_longer_needed(f"Group {name}", key, items)
        if isinstance(managed := snapshot.node_groups.get(name), NodeGroup):
            for key, items in _needless(managed.tags, in_group[name]).items():
                yield _no_longer_needed(f"Node group {managed.name}", key, items)
    yield from _instance_approvals(patient)


def _instance_approvals(patient: Patient) -> Iterator[Problem]:
    on_instances: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in patient.rows:
        if (subject := row.subject) and patient.settings.trust_instance_tags:
            shadowed = set(map(canonical, subject.group.tags if subject.group else ()))
            tags = {k: v for k, v in subject.instance.tags.items() if canonical(k) not in shadowed}
            for key, items in _needless(tags, [row]).items():
                on_instances[key, items].append(row)
    for (key, items), rows in on_instances.items():
        yield _no_longer_needed(f"Instance {subject_of(rows)}", key, items)


def blocked(patient: Patient) -> Iterator[Problem]:
    rows = (row for row in patient.rows if not row.action and blocked_nodes(row.work, row.outcome))
    for same in alike_messages(rows):
        yield Problem(f"{subject_of(same)}: {same[0].outcome.reason}. {same[0].outcome.message}")


def paused(patient: Patient) -> Iterator[Problem]:
    for node in filter(is_paused, patient.inventory.snapshot.nodes):
        yield Problem(
            f"Node {node.name} is paused, so it does not follow its tags.",
            f"To resume, run kubectl label node {node.name} {PAUSE}-",
            serious=False,
        )


def _needless(tags: Mapping[str, str], rows: list[Row]) -> dict[str, str]:
    """For each approve tag, list the items that approve no pending loss of these rows."""
    # These reasons hide what the Node is about to lose.
    if any(row.outcome.reason in {Reason.INVALID_TAGS, Reason.PAUSED} for row in rows):
        return {}
    needless = {}
    for key in (key for key in tags if f"{canonical(key)}:".startswith(f"{APPROVE_TAG}:")):
        resource = Resource(Owner.GROUP, "")
        resource.read({key: tags[key]})
        if items := [item for item in sorted(resource.approved) if not _approves_a_loss(item, rows)]:
            needless[key] = " ".join(items)
    return needless


def _approves_a_loss(item: str, rows: list[Row]) -> bool:
    return any(approves({item}, loss.entry) for row in rows for loss in row.losses)


def _no_longer_needed(holder: str, key: str, items: str) -> Problem:
    return Problem(
        f"{holder}: the tag {key} approves the loss of {items}, which no Node is about to lose.",
        "Remove those items from the tag, or delete the tag. Otherwise it approves the next mistake too.",
        serious=False,
    )
