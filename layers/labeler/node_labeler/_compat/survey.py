"""A `Snapshot` of the whole cluster as a list of cases, for programs that go through it themselves."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from node_labeler.decide.assess import decide, decide_unread
from node_labeler.decide.brake import Consent
from node_labeler.decide.decision import Decision, Outcome
from node_labeler.decide.identity import IdentityRule
from node_labeler.decide.schedule import Work
from node_labeler.decide.snapshot import Snapshot
from node_labeler.decide.subject import Subject, Unread
from node_labeler.flow.budget import SweepBudget
from node_labeler.flow.context import Context
from node_labeler.flow.read import Reader, read_cluster
from node_labeler.flow.threads import Workers
from node_labeler.model import Action, Group, Node
from node_labeler.reasons import Failure
from node_labeler.timing import Deadline


@dataclass(frozen=True, slots=True)
class Case:
    found: Subject | Outcome
    """This is an `Outcome` if there is nothing to assess, for example after a failed read."""
    action: Action | None = None

    @classmethod
    def of(cls, work: Work) -> "Case":
        found = work.decision.subject
        return cls(found if isinstance(found, Subject) else work.decision.outcome(), work.action)

    @property
    def instance_id(self) -> str:
        return self.found.instance.id if isinstance(self.found, Subject) else self.found.instance or ""

    def decision(self, context: Context, rule: IdentityRule, *, evict: bool = False) -> Decision:
        found = self.found
        if isinstance(found, Subject):
            return decide(found, rule, context.settings, context.clock(), evict=evict)
        return Decision(Unread(found.failure, found.instance, found.group), found.reason, found.message)


class Survey:
    """Reads the cluster when it is made, unless it is given a snapshot. It writes nothing."""

    def __init__(self, labeler: Context, deadline: Deadline, snapshot: Snapshot | None = None) -> None:
        self._context = labeler
        self._deadline = deadline
        self.bug: Exception | None = None
        """An unexpected error from a read. The caller raises it after the heartbeats have been sent."""
        with Workers(labeler.executor) as workers:
            self.snapshot: Snapshot = snapshot or read_cluster(labeler, workers, SweepBudget.until(deadline))
            self.bug, workers.bugs = next(iter(workers.bugs), None), []
        self.rule: IdentityRule = self.snapshot.rule
        self.nodes: Sequence[Node] = self.snapshot.nodes
        self.groups: Mapping[str, Group] = self.snapshot.groups
        self.states: dict[str, str] = self.snapshot.states
        """The lifecycle state of each instance in a group or its warm pool."""
        self.failures: list[Outcome] = [decide_unread(each).outcome() for each in self.snapshot.failures]
        """The failed reads that belong to no single instance."""
        self.blind: Failure | None = self.snapshot.groups_failure or self.snapshot.nodes_failure
        """Why the Nodes or the groups could not be listed, if that is so."""

    def waiting(self) -> list[Case]:
        """Return the instances that wait on our hook. These are found even when the cluster is down."""
        return [self._case(key, action) for key, action in self.snapshot.actions.items()]

    def others(self) -> list[Case]:
        """List the instance of each Node, except those that wait on our hook.

        Nodes with no instance are left out.
        """
        return [self._case(key) for key in self.snapshot.instance_ids if key not in self.snapshot.actions]

    def look_up(self, ids: Collection[str]) -> list[Case]:
        """Return those of these instances that EC2 knows, with or without a Node."""
        with Workers(self._context.executor) as workers:
            reader = Reader(self._context, workers, self.snapshot)
            reader.add_instances(ids, self._deadline)
            snapshot = reader.snapshot
            groups = snapshot.groups.keys() & set(map(snapshot.group_name, ids))
            self.snapshot = reader.add_sources(groups, self._deadline)
        return [
            self._case(key) for key in ids if key in self.snapshot.instances or key in self.snapshot.unread
        ]

    def _case(self, key: str, action: Action | None = None) -> Case:
        found = self.snapshot.subject(key)
        if isinstance(found, Subject):
            return Case(found, action)
        return Case.of(
            Work.of(decide_unread(found), action, Consent(), self._context.settings, self._context.clock())
        )
