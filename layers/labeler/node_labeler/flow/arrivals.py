"""Wait, on one watch, for the Nodes of some instances to register."""

from collections.abc import Collection, Iterator

from node_labeler.identity import Claims, IdentityRule
from node_labeler.kube.errors import Stale
from node_labeler.kube.nodes import Listing, Nodes
from node_labeler.model import Instance, Node
from node_labeler.timing import Deadline, pauses

FEW_NAMES = 6
"""Up to this many names, asking for each is cheaper than listing the cluster."""


def arrivals(
    nodes: Nodes, rule: IdentityRule, instances: Collection[Instance], until: Deadline, deadline: Deadline
) -> Iterator[tuple[Instance, tuple[Node, ...]]]:
    """Each instance with the claims on it, as soon as one of them is the instance. Looks at least once."""
    awaited = {instance.id: instance for instance in instances}
    waits = pauses(first=0.05, longest=2)
    while True:
        listing = _look(nodes, rule, awaited.values(), deadline)
        claims = Claims(rule, listing.nodes)
        yield from _take_arrived(awaited, claims, rule)
        if not awaited:
            return
        try:
            for node, exists in nodes.watch(listing.version, until):
                if exists:
                    claims.put(node)
                else:
                    claims.drop(node.name)
                yield from _take_arrived(awaited, claims, rule)
                if not awaited:
                    return
        except Stale:
            until.sleep(next(waits))
        if until.passed:
            return


def _look(nodes: Nodes, rule: IdentityRule, instances: Collection[Instance], deadline: Deadline) -> Listing:
    names = [name for instance in instances for name in rule.names(instance)]
    if rule.trust_addresses or len(names) > FEW_NAMES:
        return nodes.all(deadline)
    return nodes.named(names, deadline)


def _take_arrived(
    awaited: dict[str, Instance], claims: Claims, rule: IdentityRule
) -> Iterator[tuple[Instance, tuple[Node, ...]]]:
    for instance in list(awaited.values()):
        if (found := claims.on(instance)) and rule.match(instance, found).nodes:
            yield awaited.pop(instance.id), found
