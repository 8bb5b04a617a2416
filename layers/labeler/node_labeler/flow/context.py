"""All that the flow needs from outside. `Labeler` fills it with real clients."""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass

from node_labeler.aws.fleet import Fleet
from node_labeler.aws.hooks import Hooks
from node_labeler.aws.sources import Sources
from node_labeler.decide.identity import IdentityRule
from node_labeler.kube.nodes import Nodes
from node_labeler.settings import Settings
from node_labeler.timing import Clock, Deadline


@dataclass(eq=False)
class Context:
    """The settings, the clock and the clients. Every client raises `Failure`, and returns by its deadline."""

    settings: Settings
    clock: Clock
    fleet: Fleet
    hooks: Hooks
    nodes: Nodes
    sources: Sources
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
