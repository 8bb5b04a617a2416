"""All that the flow needs from outside, behind small Protocols. `Labeler` fills them with real clients."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from node_labeler.decide.identity import IdentityRule
from node_labeler.decide.notices import Notice
from node_labeler.decide.plan import Plan
from node_labeler.kube.nodes import Listing, NodeNews
from node_labeler.model import Action, Group, Hook, Instance, Node, NodeGroup
from node_labeler.settings import Settings
from node_labeler.timing import Clock, Deadline

Instances = dict[str, Instance]


class FleetClient(Protocol):
    def instances(self, ids: Collection[str], vpc_id: str, deadline: Deadline) -> Instances: ...
    def at_addresses(self, addresses: Collection[str], vpc_id: str, deadline: Deadline) -> Instances: ...
    def at_any_address(self, addresses: Collection[str], vpc_id: str, deadline: Deadline) -> Instances: ...
    def groups(self, names: Collection[str], deadline: Deadline) -> dict[str, Group]: ...
    def each_group(self, deadline: Deadline) -> Iterator[Group]: ...
    def warm_pool(self, group: Group, deadline: Deadline) -> dict[str, str]: ...


class SourceClient(Protocol):
    def cluster_tags(
        self, deadline: Deadline, since: datetime | None = ...
    ) -> tuple[Mapping[str, str], datetime]: ...
    def node_group(self, name: str, deadline: Deadline, since: datetime | None = ...) -> NodeGroup: ...


class HookClient(Protocol):
    def ours(self, group: str, deadline: Deadline) -> Hook | None: ...
    def proceed(self, action: Action, deadline: Deadline) -> bool: ...
    def hold(self, action: Action, deadline: Deadline) -> bool: ...


class NodeClient(Protocol):
    def vpc_id(self, deadline: Deadline) -> str: ...
    def all(self, deadline: Deadline) -> Listing: ...
    def named(self, names: Sequence[str], deadline: Deadline) -> Listing: ...
    def get(self, name: str, deadline: Deadline) -> Node | None: ...
    def follow(
        self, version: str, names: Sequence[str], until: Deadline, deliver: Callable[[NodeNews], None]
    ) -> Callable[[], None]: ...
    def patch(
        self, plan: Plan, deadline: Deadline, *, contended: bool = ..., dry_run: bool = ..., retry: bool = ...
    ) -> Node: ...
    def announce(self, plan: Plan, now: datetime, deadline: Deadline) -> None: ...
    def warn(self, notice: Notice, now: datetime, deadline: Deadline) -> None: ...


@dataclass(eq=False)
class Context:
    """The settings, the clock and the clients. Every client raises `Failure`, and returns by its deadline."""

    settings: Settings
    clock: Clock
    fleet: FleetClient
    hooks: HookClient
    nodes: NodeClient
    sources: SourceClient
    executor: Callable[[int], Executor] = ThreadPoolExecutor
    """Makes a pool with the given number of threads."""

    def rule(self, deadline: Deadline) -> IdentityRule:
        """Check the settings, and return the rule that matches Nodes to instances.

        Every run calls this first, so bad settings stop it here.
        """
        self.settings.check()
        return IdentityRule(
            vpc_id=self.settings.vpc_id or self.nodes.vpc_id(deadline),
            short_names=self.settings.off_eks,
            trust_addresses=self.settings.node_identity == "address",
        )
