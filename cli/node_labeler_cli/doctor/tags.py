"""Check that every source's tags are valid, and are read."""

from collections.abc import Iterator

from node_labeler.reasons import Reason
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.doctor.problems import Problem


def tags(patient: Patient) -> Iterator[Problem]:
    preview = patient.preview
    errors = list(preview.source_errors)
    warnings = [*patient.reading.warnings, *preview.source_warnings]
    for row in preview.rows:
        if row.outcome.reason is Reason.INVALID_TAGS:
            errors.append(row.explanation)
        warnings += row.outcome.warnings

    # Every instance of a group repeats what is wrong with the group's tags.
    for error in dict.fromkeys(errors):
        yield Problem(error)
    for warning in dict.fromkeys(warnings):
        yield Problem(warning, serious=False)
