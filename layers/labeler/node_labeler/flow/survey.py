"""Read the whole cluster and the instances that belong in it, in pages and batches. Writes nothing."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from node_labeler.assess import IN_POOL, NOT_SHOWN, Outcome, Subject
from node_labeler.aws.fleet import FILTER_VALUES, chunks
from node_labeler.flow.labeler import Labeler
from node_labeler.identity import Claims, IdentityRule, addresses_to_try, ids_to_try
from node_labeler.model import Action, Group, Instance, Node
from node_labeler.reasons import Failure, Reason
from node_labeler.timing import Deadline

LATER_READS_SECONDS = 20
"""Kept back from the list of Nodes, so that a hung cluster cannot use up the heartbeats' time."""
READERS = 4

ENTERING_POOL = "Warmed:Pending:Wait"
WAITING = frozenset({"Pending:Wait", ENTERING_POOL})


@dataclass(frozen=True, slots=True)
class Case:
    found: Subject | Outcome
    """An outcome where there is nothing to assess, such as after a failed read."""
    action: Action | None = None

    @property
    def instance_id(self) -> str:
        return self.found.instance.id if isinstance(self.found, Subject) else self.found.instance or ""


class Survey:
    """Nodes are read before tags: a patch made conditional on those Nodes then cannot undo newer work."""

    def __init__(self, labeler: Labeler, deadline: Deadline) -> None:
        self._labeler = labeler
        self._deadline = deadline
        self.rule = IdentityRule("")
        self.nodes: Sequence[Node] = ()
        self.groups: Mapping[str, Group] = {}
        self.states: dict[str, str] = {}
        """The lifecycle state of each instance in a group or its warm pool."""
        self.failures: list[Outcome] = []
        """Failed reads that are no single instance's."""
        self.blind: Failure | None = None
        """Why no instance can be assessed, if none can."""
        self.bug: Exception | None = None
        self._group_names: dict[str, str] = {}
        self._unread_pools: set[str] = set()
        self._covered: set[str] = set()
        self._known: dict[str, Instance] = {}
        self._read_nodes()
        self._read_groups()
        self._claims = Claims(self.rule, self.nodes)

    def waiting(self) -> list[Case]:
        """The instances that wait on our hook. These are found even when the cluster is down."""
        actions = self._actions()
        ids = self._covered = {action.instance_id for action in actions}
        self._known, failed = ({}, dict.fromkeys(ids, self.blind)) if self.blind else self._by_id(ids)

        def found(action: Action) -> Subject | Outcome:
            key = action.instance_id
            if key in self._known:
                return self._subject(self._known[key])
            if action.entering_pool:
                return Outcome(key, Reason.WARM_POOL, IN_POOL)
            return Outcome.of(failed.get(key, Failure(Reason.AWS_ERROR, NOT_SHOWN)), key)

        return [Case(found(action), action) for action in actions]

    def others(self) -> list[Case]:
        """The instance behind each Node, less those that `waiting` gave. Nodes without one are left out."""
        if self.blind:
            return []
        instances, failed = self._by_id(
            {key for node in self.nodes for key in ids_to_try(node)} - self._covered
        )
        known = {
            each.address
            for each in (self._known | instances).values()
            if each.vpc_id == self.rule.vpc_id and not each.gone
        }
        addresses = {address for node in self.nodes for address in addresses_to_try(node)} - known
        more, lost = self._in_chunks(self._labeler.fleet.at_addresses, addresses)
        self.failures += map(Outcome.of, set(lost.values()))
        instances |= {key: each for key, each in more.items() if key not in self._covered}

        subjects = map(self._subject, instances.values())
        return [Case(subject) for subject in subjects if subject.claims] + [
            Case(Outcome.of(failure, key, self._group_names.get(key)))
            for key, failure in failed.items()
            if key not in instances
        ]

    def look_up(self, ids: Collection[str]) -> list[Case]:
        """Those of these instances that EC2 knows, with or without a Node."""
        instances, failed = self._by_id(ids)
        unread = [Case(Outcome.of(failure, key)) for key, failure in failed.items()]
        return [Case(self._subject(instance)) for instance in instances.values()] + unread

    def _read_nodes(self) -> None:
        deadline = self._deadline.sparing(LATER_READS_SECONDS)
        try:
            self.rule = self._labeler.rule(deadline)
            self.nodes = self._labeler.nodes.all(deadline).nodes
        except Failure as failure:
            self._go_blind(failure)
        except Exception as bug:  # noqa: BLE001 - raised again once the heartbeats are out.
            self.bug = bug
            self._go_blind(Failure(Reason.CLUSTER_UNREACHABLE, f"Listing Nodes raised {type(bug).__name__}."))

    def _go_blind(self, failure: Failure) -> None:
        self.blind = failure
        self.failures.append(Outcome.of(failure))

    def _read_groups(self) -> None:
        try:
            self.groups = self._labeler.fleet.all_groups(self._deadline)
        except Failure as failure:
            self._go_blind(failure)
        for group in self.groups.values():
            members = dict(group.members)
            try:
                members |= self._labeler.fleet.warm_pool(group, self._deadline)
            except Failure as failure:
                self._unread_pools.add(group.name)
                self.failures.append(Outcome.of(failure, group=group.name))
            self.states |= members
            self._group_names |= dict.fromkeys(members, group.name)

    def _actions(self) -> list[Action]:
        waiting = {key: state for key, state in self.states.items() if state in WAITING}
        abandons: dict[str, bool] = {}
        for group in {self._group_names[key] for key in waiting} if self._labeler.settings.hook_name else ():
            try:
                if hook := self._labeler.hooks.ours(group, self._deadline):
                    abandons[group] = hook.default_result == "ABANDON"
            except Failure:
                # Assume the worst. We answer by our hook's name, so a wrong guess touches nothing.
                abandons[group] = True
        return [
            Action(group, key, entering_pool=state == ENTERING_POOL, abandons=abandons[group])
            for key, state in waiting.items()
            if (group := self._group_names[key]) in abandons
        ]

    def _subject(self, instance: Instance) -> Subject:
        name = self._group_names.get(instance.id) or instance.group_name
        group = self.groups.get(name or "")
        maybe_pooled = name in self._unread_pools and instance.id not in self.states
        return Subject(
            instance,
            group,
            self._claims.on(instance),
            in_pool=self.states.get(instance.id, "").startswith("Warmed"),
            group_unread=bool(name and (group is None or maybe_pooled)),
        )

    def _by_id(self, ids: Collection[str]) -> tuple[dict[str, Instance], dict[str, Failure]]:
        return self._in_chunks(self._labeler.fleet.instances, ids)

    def _in_chunks(
        self, read: Callable[[Collection[str], str, Deadline], dict[str, Instance]], values: Collection[str]
    ) -> tuple[dict[str, Instance], dict[str, Failure]]:
        """What was found, and for each value in a chunk that failed, why. One bad chunk spoils no other."""
        found: dict[str, Instance] = {}
        failed: dict[str, Failure] = {}
        with ThreadPoolExecutor(READERS) as pool:
            tasks = [
                (chunk, pool.submit(read, chunk, self.rule.vpc_id, self._deadline))
                for chunk in chunks(values, FILTER_VALUES)
            ]
        for chunk, task in tasks:
            try:
                found |= task.result()
            except Failure as failure:
                failed |= dict.fromkeys(chunk, failure)
        return found, failed
