"""Checks of instances and Nodes that are stuck."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import timedelta

from node_labeler.own_keys import is_gated
from node_labeler.reasons import Failure, Reason
from node_labeler_cli.check.findings import check_content
from node_labeler_cli.doctor.access import probe
from node_labeler_cli.doctor.causes import causes
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.doctor.problems import Problem, Remark, Skip, skip_if_denied
from node_labeler_cli.preview.alike import subject_of
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.stranded import stranded_nodes, way_out
from node_labeler_cli.session.groups import user_data

SLOW = timedelta(minutes=5)
"""By now a healthy instance has booted and joined, and two sweeps have seen it."""


def gated(patient: Patient) -> Iterator[Problem]:
    nodes = patient.inventory.snapshot.nodes
    cutoff = patient.now - SLOW
    stranded = {node.name for node in stranded_nodes(nodes, patient.rows)}
    row_of_node = {}
    for each in patient.rows:
        for node in each.decision.subject.claims:
            row_of_node[node.name] = each

    unswept, stuck = [], []
    for node in nodes:
        if not is_gated(node) or node.created > cutoff:
            continue
        row = row_of_node.get(node.name)
        if row is None or node.name in stranded:
            yield Problem(f"{_still_gated(node.name, 1)} No running instance matches it.", way_out(node))
        elif row.to_do and row.outcome.reason.continues:
            unswept.append(node.name)
        elif row.outcome.reason is not Reason.WARM_POOL:
            stuck.append((node.name, row))

    if unswept:
        subject = _still_gated(unswept[0], len(unswept))
        yield Problem(f"{subject} Nothing stands in the way, so the sweep is not running.", _apply(patient))
    name_of_row = {row.key: name for name, row in stuck}
    for same, cause in causes([row for _, row in stuck]):
        yield Problem(f"{_still_gated(name_of_row[same[0].key], len(same))} {cause}")


def _still_gated(first: str, number: int) -> str:
    if number == 1:
        return f"Node {first} is still gated, and takes no pods."
    return f"Node {first} and {number - 1:,} more are still gated, and take no pods."


def held(patient: Patient) -> Iterator[Problem]:
    waiting = [row for row in patient.rows if row.action]
    holding = [row for row in waiting if row.outcome.reason.holds]
    yield from _told_once(holding, state="held, ")

    unready = [row for row in waiting if row.outcome.reason is Reason.NODE_NOT_READY]
    yield from _told_once(_slow(patient, unready), state="waiting, ")

    ready = [row for row in waiting if row.to_release]
    overdue = _slow(patient, ready)
    # The rows were decided with the operator's rights, which the function may lack.
    if ready and _fails_probe(patient):
        cause = f"{subject_of(ready)}: waiting for the function, which fails its own check above."
        yield Problem(cause, _apply(patient))
    elif overdue:
        yield Problem(
            f"{subject_of(overdue)}: still waiting, though nothing stands in the way. "
            "Another hook may be open.",
            _apply(patient),
        )


def unmatched(patient: Patient) -> Iterator[Problem]:
    rows = [row for row in patient.rows if row.is_problem]
    absent = [row for row in rows if row.outcome.reason is Reason.NODE_NOT_FOUND]
    # The check of held instances reports a mismatch that waits on our hook.
    mismatched = [row for row in rows if row.outcome.reason is Reason.IDENTITY_MISMATCH and not row.action]
    yield from _told_once(_slow(patient, absent) + mismatched, state="")

    # A refused label is certain trouble, so there is no need to wait until the instance is late.
    suspects = {row.outcome.group for row in absent if row.outcome.group}
    suspects |= _enrolled_groups_without_nodes(patient)
    try:
        with skip_if_denied():
            for name in sorted(suspects):
                yield from _refused_labels(patient, name)
    except Skip as denial:
        # A reader may not see user data, which can hold join tokens. The rest of the check stands.
        yield Remark(f"User data was not searched for labels that a kubelet refuses. {denial}")


def _told_once(rows: Sequence[Row], *, state: str) -> Iterator[Problem]:
    """Give one problem for all the rows that have the same message."""
    for same, cause in causes(rows):
        yield Problem(f"{subject_of(same)}: {state}{cause}")


def _enrolled_groups_without_nodes(patient: Patient) -> set[str]:
    inventory = patient.inventory
    enrolled = {name for name in inventory.hooks if inventory.is_enrolled(name)}
    with_nodes = {row.outcome.group for row in patient.rows if row.outcome.node}
    return enrolled - with_nodes


def _refused_labels(patient: Patient, name: str) -> Iterator[Problem]:
    for place, content in user_data(patient.account, patient.group(name)):
        for each in check_content(content, patient.settings.allow_protected).findings:
            cause = f"{name}: the user data of {place} has {each.label} on line {each.line}. {each.why}"
            yield Problem(cause, each.fix.replace('"$GROUP"', shlex.quote(name)))


def _fails_probe(patient: Patient) -> bool:
    try:
        return any(each.serious for each in probe(patient))
    except (Skip, Failure):  # The probe's own check says so.
        return False


def _slow(patient: Patient, rows: Sequence[Row]) -> list[Row]:
    """Keep the rows of the instances that have had time enough."""
    cutoff = patient.now - SLOW
    return [row for row in rows if row.subject and row.subject.instance.created < cutoff]


def _apply(patient: Patient) -> str:
    return (
        f"Fix any check above that fails, or run node-labeler apply --cluster {patient.settings.cluster_name}"
    )
