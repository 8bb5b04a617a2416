"""What the Nodes will see: before the install, under its settings, and after it, by `doctor`'s checks."""

from dataclasses import dataclass, replace

from node_labeler import __version__
from node_labeler.reasons import Failure
from node_labeler.settings import Settings, stack_name
from node_labeler_cli.doctor.diagnosis import Diagnosis
from node_labeler_cli.doctor.examine import examine
from node_labeler_cli.doctor.patient import Patient
from node_labeler_cli.errors import CannotRun, explain
from node_labeler_cli.install.choose import InstallPlan
from node_labeler_cli.install.parameters import settings_of
from node_labeler_cli.options import Where
from node_labeler_cli.preview.build import build_preview
from node_labeler_cli.preview.model import Preview
from node_labeler_cli.preview.selection import Selection
from node_labeler_cli.session.account import Account, Stack
from node_labeler_cli.session.session import Session
from node_labeler_cli.terminal import warn


@dataclass(frozen=True, kw_only=True)
class Health:
    where: Where
    """How another command finds this installation."""
    stack: Stack | None
    diagnosis: Diagnosis
    sweep_failure: str | None
    preview: Preview | None

    @property
    def exit_code(self) -> int:
        return 1 if self.sweep_failure else self.diagnosis.exit_code


class _PlannedSession(Session):
    """A session that takes the planned stack for the installed one."""

    def __init__(self, account: Account, plan: InstallPlan) -> None:
        super().__init__(account.where)
        self.account = account
        self._plan = plan

    @property
    def stack(self) -> Stack:
        return Stack(
            self._plan.stack_name, "CREATE_COMPLETE", self._plan.parameters, {"Version": __version__}
        )

    @property
    def settings(self) -> Settings:
        settings = settings_of(self._plan.parameters)
        if self._plan.renewal and self._plan.renewal.is_first:
            # The secret's tags stand for the cluster's, and there is no secret yet.
            return replace(settings, kubeconfig_secret="", read_cluster_tags=False)
        return settings


def preview_install(account: Account, plan: InstallPlan) -> Preview | None:
    """Return what the first sweep would do, if that may differ from what the last one did."""
    if plan.problems or not plan.changes_behaviour or plan.parameters["DryRun"] == "true":
        return None
    session = _PlannedSession(account, plan)
    try:
        return build_preview(session.read(Selection()), None, session.details)
    except (CannotRun, Failure) as error:
        warn(f"What would change on the Nodes cannot be shown. {explain(error)}")
        return None


def check_health(where: Where, plan: InstallPlan, sweep_failure: str | None) -> Health:
    has_usual_name = plan.stack_name == stack_name(plan.cluster)
    where = replace(where, cluster=plan.cluster, stack=None if has_usual_name else plan.stack_name)
    patient = Patient(Session(where))
    diagnosis = examine(patient)
    try:
        preview = patient.preview
    except (CannotRun, Failure):
        preview = None  # The checks have met the same failure, and report it.
    return Health(
        where=where, stack=patient.stack, diagnosis=diagnosis, sweep_failure=sweep_failure, preview=preview
    )
