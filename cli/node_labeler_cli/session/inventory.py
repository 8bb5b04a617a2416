"""Everything that a sweep would read, and also the instances that have no Node, which a sweep skips."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from node_labeler.decide.assess import decide
from node_labeler.decide.brake import Loss
from node_labeler.decide.consent import Consent
from node_labeler.decide.decision import Decision, Outcome, list_changes
from node_labeler.decide.plan import Change, Plan
from node_labeler.decide.snapshot import Snapshot
from node_labeler.decide.standing import NO_EVIDENCE
from node_labeler.decide.subject import Host, Subject
from node_labeler.flow.budget import SweepBudget
from node_labeler.flow.labeler import Labeler
from node_labeler.flow.read import Reader, read_cluster
from node_labeler.flow.sweep.schedule import Work, plan_work
from node_labeler.flow.sweep.totals import needs_attention
from node_labeler.flow.threads import Workers
from node_labeler.model import Action, Group, Hook
from node_labeler.own_keys import is_paused
from node_labeler.reasons import Reason
from node_labeler.settings import Settings, default_name
from node_labeler.tags.clusters import clusters_named_by
from node_labeler.tags.resource import is_ours
from node_labeler_cli.errors import CannotRun, for_operator
from node_labeler_cli.render.output import note
from node_labeler_cli.session.account import NO_DEADLINE


@dataclass(frozen=True)
class Row:
    """One instance or host, as the commands show it."""

    work: Work
    """What `apply` would carry out."""
    outcome: Outcome
    state: str | None
    """The instance's lifecycle state in its group."""

    @property
    def decision(self) -> Decision:
        return self.work.decision

    @property
    def subject(self) -> Subject | None:
        """Return what was read of the instance, or None for a host or an instance that EC2 does not show."""
        return subject if isinstance(subject := self.decision.subject, Subject) else None

    @property
    def action(self) -> Action | None:
        return self.work.action

    @property
    def approved_plans(self) -> tuple[Plan, ...]:
        """Return its plans as they would be if every loss were approved."""
        return self.decision.once_approved or self.decision.plans

    @property
    def losses(self) -> tuple[Loss, ...]:
        """Return what those plans take from a serving Node, and the taints for every Node that they add."""
        return tuple(loss for loss in self.decision.losses if not is_paused(loss.node))

    @cached_property
    def explanation(self) -> str:
        """Return the outcome's message without its list of changes, which a kubelet can make very long."""
        return self.outcome.message.replace(list_changes(self.outcome.changes), "").strip()

    @cached_property
    def braked(self) -> list[Change]:
        """Return the changes that wait until a loss is approved."""
        if not self.decision.braked:
            return []
        made = {change for plan in self.decision.plans for change in plan.changes}
        removed = {change.before for change in made if change.after is None}
        waiting = []
        for plan in self.decision.once_approved:
            for change in plan.changes:
                if change.after and change.before in removed:
                    # An approved label's old value goes at once, and only its new value waits.
                    waiting.append(replace(change, before=None))
                elif change not in made:
                    waiting.append(change)
        return waiting

    @property
    def waiting(self) -> list[Change]:
        """Return the changes that wait for an approval, or for --trust-instance-tags."""
        return [*self.braked, *self.decision.withheld]

    @property
    def instance(self) -> str:
        return self.outcome.instance or ""

    @property
    def is_host(self) -> bool:
        return isinstance(self.decision.subject, Host)

    @property
    def key(self) -> str:
        """Return a value that identifies this row, even if it has no instance."""
        return self.work.key

    @property
    def to_release(self) -> bool:
        return self.action is not None and self.outcome.reason.continues

    @property
    def to_do(self) -> bool:
        """Say whether `apply` would write its Node or release its hook."""
        return bool(self.outcome.plans) or self.to_release

    @property
    def is_problem(self) -> bool:
        reason = self.outcome.reason
        stuck = reason is Reason.NEEDS_EVICTION or not reason.continues
        return stuck and (
            self.action is not None or needs_attention(self.outcome, self.decision.subject.claims)
        )


class Inventory:
    def __init__(self, labeler: Labeler) -> None:
        """Read the cluster. Raises `CannotRun` if any read fails, since a partial plan would mislead."""
        note(f"Reading the Nodes and instances of {labeler.settings.cluster_name}...")
        self.labeler = labeler
        with Workers(labeler.executor) as workers:
            self.snapshot = snapshot = read_cluster(labeler, workers, SweepBudget.until(NO_DEADLINE))
        self.instance_ids = self._checked(snapshot.instance_ids)
        self.hooks: dict[str, list[Hook]] = {}
        """The hooks of each group that belongs to this cluster."""
        joined = set(map(snapshot.group_name, snapshot.joined))
        for group in snapshot.groups.values():
            self._admit(group, has_nodes=group.name in joined)
        enrolled = [snapshot.groups[name] for name in self.hooks if self.is_enrolled(name)]
        self.add([key for group in enrolled for key, state in group.members.items() if state == "InService"])

    def add(self, ids: Collection[str]) -> None:
        """Take in those of these instances that EC2 knows, whether or not they have Nodes."""
        missing = set(ids).difference(self.instance_ids)
        with Workers(self.labeler.executor) as workers:
            reader = Reader(self.labeler, workers, self.snapshot)
            reader.add_instances(missing, NO_DEADLINE)
            snapshot = reader.snapshot
            groups = snapshot.groups.keys() & set(map(snapshot.group_name, missing))
            self.snapshot = reader.add_sources(groups, NO_DEADLINE)
        self.instance_ids += self._checked(sorted(missing & {*snapshot.instances, *snapshot.unread}))

    def rows(
        self, consent: Consent, *, snapshot: Snapshot | None = None, settings: Settings | None = None
    ) -> list[Row]:
        """Decide about the whole cluster, as a sweep does. A preview brings its own snapshot or settings."""
        snapshot, settings = snapshot or self.snapshot, settings or self.labeler.settings
        keys, now = [*self.instance_ids, *snapshot.hosts], self.labeler.clock()
        work = [
            _in_case_it_serves(each, snapshot, settings, now, consent)
            for each in plan_work(snapshot, keys, settings, now, consent=consent)
        ]
        rows = [Row(each, each.decision.outcome(), snapshot.states.get(each.key)) for each in work]
        # Most Nodes without an instance, such as Fargate's, ask nothing of us.
        rows = [
            row for row in rows if row.to_do or not (row.is_host and row.outcome.reason is Reason.NO_TAGS)
        ]
        return sorted(rows, key=lambda row: (row.outcome.group or "", row.outcome.node or "", row.instance))

    def is_tagged(self, group: str) -> bool:
        return any(map(is_ours, self.snapshot.groups[group].tags))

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

    def _checked(self, ids: list[str]) -> list[str]:
        for read in [*self.snapshot.failures, *map(self.snapshot.subject, ids)]:
            if read.failure:
                raise CannotRun(for_operator(read.failure))
        return ids


def _in_case_it_serves(
    work: Work, snapshot: Snapshot, settings: Settings, now: datetime, consent: Consent
) -> Work:
    """Add what the Node of a waiting instance would lose if the open hook were another tool's.

    Only a heartbeat shows whose hook is open, and a preview sends none. So those losses are shown, and
    `apply` has consent for them.
    """
    decision = work.decision
    if work.action is None or all(plan.first_labelling for plan in decision.plans):
        return work
    serving = decide(decision.subject, snapshot.rule, settings, now, consent=consent, evidence=NO_EVIDENCE)
    decision = replace(decision, losses=serving.losses, instance_labels=serving.instance_labels)
    return Work.of(decision, work.action, consent, settings)
