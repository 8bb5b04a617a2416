"""All that exists only for programs written against an earlier release. It works as the library's does."""

from functools import partial
from pathlib import Path

from node_labeler import _compat

MOVED = str(Path(__file__).with_name("moved"))

_LEFT = {
    "node_labeler_cli.apply": ("node_labeler_cli.apply.run", "run_apply"),
    "node_labeler_cli.demo": ("node_labeler_cli.demo.run", "MISSING_EXTRA run_demo"),
    "node_labeler_cli.doctor.checks": (f"{__name__}.patient", "Check Patient"),
    "node_labeler_cli.enrolment.edit": ("node_labeler_cli.shared.tag_limits", "MAX_KEY MAX_VALUE"),
    "node_labeler_cli.enrolment.enroll": ("node_labeler_cli.enrolment.hook_choice", "HOOK_TIMEOUT"),
    "node_labeler_cli.manifests": ("node_labeler_cli.manifests.run", "parse_selector run_manifests"),
    "node_labeler_cli.plan": ("node_labeler_cli.plan.run", "Selection open_cluster run_plan select"),
}

names_that_left = partial(_compat.names_that_left, left=_LEFT)
