"""Everything that a sweep would read, and also the instances that have no Node, which a sweep skips."""

from collections.abc import Collection
from dataclasses import dataclass

from node_labeler.aws.hooks import Hook
from node_labeler.decide.brake import losses_of
from node_labeler.decide.decision import Outcome
from node_labeler.decide.losses import Loss
from node_labeler.decide.plan import Change, Plan
from node_labeler.decide.schedule import Work, plan_work
from node_labeler.decide.snapshot import Snapshot
from node_labeler.decide.subject import Host, Subject
from node_labeler.flow.labeler import Labeler
from node_labeler.flow.survey import Case, Survey
from node_labeler.flow.sweep import is_noteworthy
from node_labeler.model import Group
from node_labeler.reasons import Reason
from node_labeler.settings import default_name
from node_labeler.tags.resource import is_ours
from node_labeler_cli.shared.account import NO_DEADLINE
from node_labeler_cli.shared.errors import CannotRun, for_operator
from node_labeler_cli.shared.groups import clusters_named_by
from node_labeler_cli.shared.output import note


@dataclass(frozen=True)
class Row:
    case: Case
    outcome: Outcome
    state: str | None
    """The instance's lifecycle state in its group."""
    work: Work | None = None
    """What `apply` would carry out."""
    approved_plans: tuple[Plan, ...] = ()
    """Its plans as they would be if every loss were approved."""
    losses: tuple[Loss, ...] = ()
    """What those plans take from a serving Node."""

    @property
    def waiting(self) -> list[Change]:
        """Return the changes that wait for approval."""
        if not (self.work and self.work.decision.held):
            return []
        made = set(self.outcome.changes)
        return [change for plan in self.approved_plans for change in plan.changes if change not in made]

    @property
    def instance(self) -> str:
        return self.outcome.instance or ""

    @property
    def is_host(self) -> bool:
        return self.work is not None and isinstance(self.work.decision.found, Host)

    @property
    def key(self) -> str:
        """Return a value that identifies this row, even if it has no instance."""
        return self.work.instance_id if self.work else self.instance

    @property
    def to_release(self) -> bool:
        return self.case.action is not None and self.outcome.reason.continues

    @property
    def to_do(self) -> bool:
        """Say whether `apply` would write its Node or release its hook."""
        return bool(self.outcome.plans) or self.to_release

    @property
    def is_problem(self) -> bool:
        reason = self.outcome.reason
        stuck = reason is Reason.NEEDS_EVICTION or not reason.continues
        return stuck and (self.case.action is not None or is_noteworthy(self.case, self.outcome))


class Inventory:
    def __init__(self, labeler: Labeler) -> None:
        """Read the cluster. Raises `CannotRun` if any read fails, since a partial plan would mislead."""
        note(f"Reading the Nodes and instances of {labeler.settings.cluster_name}...")
        self.labeler = labeler
        self.survey = survey = Survey(labeler, NO_DEADLINE)
        if survey.bug:
            raise survey.bug
        self.cases = self._checked(survey.waiting() + survey.others())
        self.hooks: dict[str, list[Hook]] = {}
        """The hooks of each group that belongs to this cluster."""
        found = [case.found for case in self.cases if isinstance(case.found, Subject)]
        joined = {each.group.name for each in found if each.group and each.claims}
        for group in survey.groups.values():
            self._admit(group, has_nodes=group.name in joined)
        enrolled = [survey.groups[name] for name in self.hooks if self.is_enrolled(name)]
        self.add([key for group in enrolled for key, state in group.members.items() if state == "InService"])

    def add(self, ids: Collection[str]) -> None:
        """Take in these instances, whether or not they have Nodes."""
        missing = set(ids) - {case.instance_id for case in self.cases}
        self.cases += self._checked(self.survey.look_up(missing))

    def rows(
        self, *, evict: bool = False, approve: bool = False, snapshot: Snapshot | None = None
    ) -> list[Row]:
        """Decide about the whole cluster, as a sweep does. `snapshot` stands in for what was read."""
        snapshot, settings, now = (
            snapshot or self.survey.snapshot,
            self.labeler.settings,
            self.labeler.clock(),
        )
        ids = [*(case.instance_id for case in self.cases), *snapshot.hosts]
        work = plan_work(snapshot, ids, settings, now, evict=evict, approve=approve)
        held = [each.instance_id for each in work if each.decision.held]
        unbraked = plan_work(snapshot, held, settings, now, evict=evict, approve=True)
        approved = {each.instance_id: each.decision for each in [*work, *unbraked]}
        rows = [
            Row(
                Case.of(each),
                each.decision.outcome(),
                snapshot.states.get(each.instance_id),
                each,
                approved[each.instance_id].plans,
                () if each.action else tuple(losses_of(approved[each.instance_id], settings)),
            )
            for each in work
        ]
        # Most Nodes without an instance, such as Fargate's, ask nothing of us.
        rows = [
            row for row in rows if row.to_do or not (row.is_host and row.outcome.reason is Reason.NO_TAGS)
        ]
        return sorted(rows, key=lambda row: (row.outcome.group or "", row.outcome.node or "", row.instance))

    def is_tagged(self, group: str) -> bool:
        return any(map(is_ours, self.survey.groups[group].tags))

    def our_hook(self, group: str) -> Hook | None:
        return next(
            (hook for hook in self.hooks[group] if hook.name == self.labeler.settings.hook_name), None
        )

    def is_enrolled(self, group: str) -> bool:
        return self.is_tagged(group) or self.our_hook(group) is not None

    def _admit(self, group: Group, *, has_nodes: bool) -> None:
        settings = self.labeler.settings
        named = clusters_named_by(group.tags)
        surely = has_nodes or settings.cluster_name in named
        if not surely and (
            named or not (self.is_tagged(group.name) or "Pending:Wait" in group.members.values())
        ):
            return
        hooks = self.labeler.hooks.on_group(group.name, NO_DEADLINE)
        stacks = {hook.name for hook in hooks if hook.name.startswith(default_name(""))}
        if surely or not stacks or any(hook.name == settings.hook_name for hook in hooks):
            self.hooks[group.name] = hooks

    def _checked(self, cases: list[Case]) -> list[Case]:
        for found in [*self.survey.failures, *(case.found for case in cases)]:
            if found.failure:
                raise CannotRun(for_operator(found.failure))
        return cases
