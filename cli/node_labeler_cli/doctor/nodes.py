"""Checks of instances and Nodes that are stuck."""

import shlex
from collections.abc import Iterator
from datetime import timedelta

from node_labeler.own_keys import is_gated
from node_labeler.reasons import Failure, Reason
from node_labeler_cli.check.findings import check_content
from node_labeler_cli.doctor.checks import Problem, Remark, Skip, skip_if_denied
from node_labeler_cli.doctor.installation import probe
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.stranded import stranded_nodes, way_out
from node_labeler_cli.render.text_rows import alike_messages, subject_of
from node_labeler_cli.session.groups import find_group, user_data

SLOW = timedelta(minutes=5)
"""By now a healthy instance has booted and joined, and two sweeps have seen it."""


def gated(patient: Patient) -> Iterator[Problem]:
    inventory = patient.inventory
    cutoff = inventory.labeler.clock() - SLOW
    rows = {node.name: row for row in patient.rows for node in row.decision.subject.claims}
    stranded = {node.name for node in stranded_nodes(inventory.snapshot.nodes, patient.rows)}
    for node in inventory.snapshot.nodes:
        if not is_gated(node) or node.created > cutoff:
            continue
        cause, row = f"Node {node.name} is still gated, and takes no pods.", rows.get(node.name)
        if row is None or node.name in stranded:
            yield Problem(f"{cause} No running instance matches it.", way_out(node))
        elif row.to_do and row.outcome.reason.continues:
            yield Problem(f"{cause} Nothing stands in the way, so the sweep is not running.", _apply(patient))
        elif row.outcome.reason is not Reason.WARM_POOL:
            yield Problem(f"{cause} {row.outcome.reason}: {row.explanation}")


def held(patient: Patient) -> Iterator[Problem]:
    waiting = [row for row in patient.rows if row.action]
    for same in alike_messages(row for row in waiting if row.outcome.reason.holds):
        yield Problem(f"{subject_of(same)}: held, {same[0].outcome.reason}. {same[0].explanation}")
    unready = [
        row for row in waiting if row.outcome.reason is Reason.NODE_NOT_READY and _is_slow(patient, row)
    ]
    for same in alike_messages(unready):
        yield Problem(f"{subject_of(same)}: waiting, {same[0].outcome.reason}. {same[0].explanation}")
    ready = [row for row in waiting if row.to_release]
    # The rows were decided with the operator's rights, which the function may lack.
    if ready and _fails_probe(patient):
        cause = f"{subject_of(ready)}: waiting for the function, which fails its own check above."
        yield Problem(cause, _apply(patient))
    elif ready := [row for row in ready if _is_slow(patient, row)]:
        cause = (
            f"{subject_of(ready)}: still waiting, though nothing stands in the way. Another hook may be open."
        )
        yield Problem(cause, _apply(patient))


def unmatched(patient: Patient) -> Iterator[Problem]:
    rows = [row for row in patient.rows if row.is_problem]
    absent = [row for row in rows if row.outcome.reason is Reason.NODE_NOT_FOUND and _is_slow(patient, row)]
    mismatched = [row for row in rows if row.outcome.reason is Reason.IDENTITY_MISMATCH and not row.action]
    for same in alike_messages(absent + mismatched):
        yield Problem(f"{subject_of(same)}: {same[0].outcome.reason}. {same[0].explanation}")
    # A refused label is certain trouble, so there is no need to wait until the instance is late.
    missing = {row.outcome.group for row in rows if row.outcome.reason is Reason.NODE_NOT_FOUND}
    empty = {name for name in patient.inventory.hooks if patient.inventory.is_enrolled(name)}
    empty -= {row.outcome.group for row in patient.rows if row.outcome.node}
    try:
        with skip_if_denied():
            for name in sorted(filter(None, missing | empty)):
                yield from _refused_labels(patient, name)
    except Skip as denial:
        # A reader may not see user data, which can hold join tokens. The rest of the check stands.
        yield Remark(f"User data was not searched for labels that a kubelet refuses. {denial}")


def _refused_labels(patient: Patient, name: str) -> Iterator[Problem]:
    for place, content in user_data(patient.account, find_group(patient.account, name, None)):
        for each in check_content(content, patient.settings.allow_protected).findings:
            cause = f"{name}: the user data of {place} has {each.label} on line {each.line}. {each.why}"
            yield Problem(cause, each.fix.replace('"$GROUP"', shlex.quote(name)))


def _fails_probe(patient: Patient) -> bool:
    try:
        return any(each.serious for each in probe(patient))
    except (Skip, Failure):  # The probe's own check says so.
        return False


def _is_slow(patient: Patient, row: Row) -> bool:
    return row.subject is not None and patient.inventory.labeler.clock() - row.subject.instance.created > SLOW


def _apply(patient: Patient) -> str:
    return (
        f"Fix any check above that fails, or run node-labeler apply --cluster {patient.settings.cluster_name}"
    )
