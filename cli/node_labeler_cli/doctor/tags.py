"""Check that every source's tags are valid, and are read."""

from collections import Counter
from collections.abc import Iterator, Sequence

from node_labeler.decide.identity import without_names
from node_labeler.reasons import Reason
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.doctor.problems import Problem
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.terminal import count


def cluster_tags(patient: Patient) -> Iterator[Problem]:
    deployed = patient.working_stack
    if not patient.settings.read_cluster_tags:
        holders = "the kubeconfig's secret" if patient.settings.off_eks else "the cluster or a node group"
        yield Problem(
            f"{deployed.spelling('ReadClusterTags')} is false, so a tag on {holders} is ignored, and Nodes "
            "serve without the labels and taints that it asks for.",
            f"To have those tags read, {deployed.how_to_set('ReadClusterTags', 'true')}",
            serious=False,
        )


def tags(patient: Patient) -> Iterator[Problem]:
    preview = patient.preview
    for error, instances in _count_errors(preview.source_errors, preview.rows).items():
        reach = f" This affects {count(instances, 'instance')}." if instances else ""
        yield Problem(error + reach)

    # Instances' warnings that differ only in the names are given once.
    of_instances: dict[str, str] = {}
    for row in preview.rows:
        for warning in row.outcome.warnings:
            of_instances.setdefault(without_names(warning), warning)
    warnings = [*patient.reading.warnings, *preview.source_warnings, *of_instances.values()]
    for warning in dict.fromkeys(warnings):
        yield Problem(warning, serious=False)


def _count_errors(source_errors: Sequence[str], rows: Sequence[Row]) -> Counter[str]:
    """Count the instances of each error. An instance's message repeats the errors of its sources."""
    counts = Counter(dict.fromkeys(source_errors, 0))
    messages = Counter(row.explanation for row in rows if row.outcome.reason is Reason.INVALID_TAGS)
    for message, instances in messages.items():
        rest = message
        for error in source_errors:
            if error in rest:
                counts[error] += instances
                rest = rest.replace(error, "").strip()
        if rest:
            counts[rest] += instances
    return counts
