"""`arrivals`, for programs that wait for Nodes themselves."""

from collections.abc import Collection, Iterator
from contextlib import closing

from node_labeler.decide.identity import IdentityRule
from node_labeler.flow.arrivals import Arrivals
from node_labeler.flow.threads import Inbox, Workers
from node_labeler.kube.nodes import Nodes
from node_labeler.model import Instance, Node
from node_labeler.timing import Deadline

FEW_NAMES = 6
"""`arrivals` asks for up to this many names one by one, rather than for the whole cluster."""


def arrivals(
    nodes: Nodes,
    rule: IdentityRule,
    instances: Collection[Instance],
    until: Deadline,
    deadline: Deadline,
) -> Iterator[tuple[Instance, tuple[Node, ...]]]:
    """Yield each instance with the Nodes that claim it, as soon as one of those Nodes matches.

    The Nodes are listed at least once, even if `until` has passed.
    """
    awaited, inbox = list(instances), Inbox()
    names = [name for instance in instances for name in rule.names(instance)]
    with Workers() as workers, closing(Arrivals(nodes, rule, workers, inbox, deadline)) as seen:
        while awaited and not (seen.listed and until.passed):
            seen.follow(names if rule.knows_names and len(names) <= FEW_NAMES else [], until)
            inbox.handle_next(Deadline() if seen.listing else until)
            if seen.failure:
                raise seen.failure
            for instance in awaited[:]:
                if rule.match(instance, claims := seen.claims.on(instance)).nodes:
                    awaited.remove(instance)
                    yield instance, claims
