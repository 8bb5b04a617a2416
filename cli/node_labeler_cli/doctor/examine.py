"""Make the checks. This is how any command asks whether an installation is healthy."""

from collections.abc import Sequence

from node_labeler.reasons import Failure
from node_labeler_cli.doctor.checklist import CHECKS, Check
from node_labeler_cli.doctor.diagnosis import CheckResult, CheckStatus, Diagnosis
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.doctor.problems import Problem, Remark, Skip
from node_labeler_cli.errors import CannotRun, explain
from node_labeler_cli.session.session import Session


def refuse_unknown_cluster(session: Session) -> None:
    """Stop if nothing shows that the cluster exists, since a mistyped name would fail every check."""
    if session.stack or session.where.kubeconfig or session.where.context:
        return
    name = session.settings.cluster_name
    if not session.account.eks_cluster(name):
        raise session.account.no_such_cluster(name)


def examine(patient: Patient) -> Diagnosis:
    """Make each check. One that cannot read what it needs is unknown, and stops no other."""
    return Diagnosis([_make(check, patient) for check in CHECKS])


def _make(check: Check, patient: Patient) -> CheckResult:
    try:
        found = list(check.find_problems(patient))
    except Skip as skip:
        return CheckResult(check.name, check.title, CheckStatus.SKIP, [], str(skip))
    except (CannotRun, Failure) as error:
        return CheckResult(check.name, check.title, CheckStatus.UNKNOWN, [], explain(error))

    problems = []
    remarks: list[str] = []
    for each in found:
        if not isinstance(each, Remark):
            problems.append(each)
        elif each.cause not in remarks:
            remarks.append(each.cause)
    return CheckResult(check.name, check.title, _status(problems), problems, " ".join(remarks) or None)


def _status(problems: Sequence[Problem]) -> CheckStatus:
    if any(problem.serious for problem in problems):
        return CheckStatus.FAIL
    if problems:
        return CheckStatus.WARN
    return CheckStatus.OK
