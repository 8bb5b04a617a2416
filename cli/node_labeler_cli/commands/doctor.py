"""Run every check, and show the list."""

from dataclasses import asdict, dataclass, field

from rich.console import Console

from node_labeler.reasons import Failure
from node_labeler_cli.doctor import autoscaler, changes, groups, installation, nodes
from node_labeler_cli.doctor.checks import Problem, Remark, Skip
from node_labeler_cli.doctor.patient import Check, Patient
from node_labeler_cli.errors import CannotRun, explain
from node_labeler_cli.options import Format, Where
from node_labeler_cli.render.output import console, line, note, print_json, prose
from node_labeler_cli.session.session import Session

CHECKS: dict[str, tuple[str, Check]] = {
    "stack": ("node-labeler is installed", installation.stack),
    "version": ("The command and the installation have the same version", installation.version),
    "one-stack": ("No other installation serves the cluster", installation.one_stack),
    "access-entry": ("The functions' role has an access entry", installation.access_entry),
    "probe": ("The function reaches AWS and the cluster, with the rights it needs", installation.probe),
    "schedule": ("The sweep's schedule is on", installation.schedule),
    "concurrency": ("Lambda's concurrency quota allows a large scale-out", installation.concurrency),
    "brake": ("Every loss of a label or taint waits for approval", changes.brake),
    "hooks": ("Hooks have the right name, timeout and default result", groups.hooks),
    "unhooked": ("Tagged groups are labelled, with or without a hook", groups.unhooked),
    "tags": ("Tags are valid", groups.tags),
    "autoscaler": (
        "Cluster Autoscaler knows the roles and taints of groups that can be empty",
        autoscaler.autoscaler,
    ),
    "node-roles": ("Nodes cannot write tags", groups.node_roles),
    "gated": ("No Node is stuck behind the gate", nodes.gated),
    "held": ("No instance is held", nodes.held),
    "unmatched": ("Every instance has its Node", nodes.unmatched),
    "blocked": ("No serving Node needs a fix or an approval", changes.blocked),
    "paused": ("No Node is paused", changes.paused),
    "alarms": ("No alarm is firing", installation.alarms),
}
MOST_SHOWN = 10

_STYLES = {"ok": "green", "fail": "bold red", "warn": "yellow", "skip": "dim", "unknown": "yellow"}


@dataclass(frozen=True)
class Result:
    check: str
    status: str
    problems: list[Problem] = field(default_factory=list)
    why: str | None = None
    """Why the check was skipped or could not be made, or a remark on one that was made."""


def run_doctor(where: Where, output: Format) -> int:
    session = Session(where)
    account, settings, stack = session.account, session.settings, session.stack
    if stack is None and not (
        where.kubeconfig or where.context or account.eks_cluster(settings.cluster_name)
    ):
        raise account.no_such_cluster(settings.cluster_name)
    note("Checking the installation and its function...")
    patient = Patient(session)
    results = [_examine(name, check, patient) for name, (_, check) in CHECKS.items()]
    if output is Format.JSON:
        print_json({"checks": [asdict(result) for result in results]})
    else:
        _show(console(), results)
    for why in dict.fromkeys(result.why for result in results if result.status == "unknown"):
        note(f"Could not make every check: {why}", "red")
    statuses = {result.status for result in results}
    return 1 if "fail" in statuses else 2 if "unknown" in statuses else 0


def _examine(name: str, check: Check, patient: Patient) -> Result:
    try:
        found = list(check(patient))
    except Skip as skip:
        return Result(name, "skip", why=str(skip))
    except (CannotRun, Failure) as error:
        return Result(name, "unknown", why=explain(error))
    problems = [each for each in found if not isinstance(each, Remark)]
    status = "fail" if any(each.serious for each in problems) else "warn" if problems else "ok"
    remarks = dict.fromkeys(each.cause for each in found if isinstance(each, Remark))
    return Result(name, status, problems, " ".join(remarks) or None)


def _show(out: Console, results: list[Result]) -> None:
    for result in results:
        mark = {"fail": "FAIL", "unknown": "?"}.get(result.status, result.status)
        out.print(line((f"{mark:6}", _STYLES[result.status]), CHECKS[result.check][0]))
        if result.status == "skip":
            prose(out, f"({result.why})", "dim", indent=6)
        elif result.status != "unknown" and result.why:
            prose(out, result.why, "dim", indent=6)
        for problem in result.problems[:MOST_SHOWN]:
            prose(out, problem.cause, indent=6)
            prose(out, problem.fix and f"Fix: {problem.fix}", "cyan", indent=6)
        if len(result.problems) > MOST_SHOWN:
            prose(
                out,
                f"... and {len(result.problems) - MOST_SHOWN:,} more (--format json lists them)",
                "dim",
                6,
            )
