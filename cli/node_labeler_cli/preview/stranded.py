"""Gated Nodes that have no instance and match no host condition, so that no sweep lifts their gate."""

from collections.abc import Sequence

from node_labeler.decide.hosts import may_be_host
from node_labeler.model import Node
from node_labeler.own_keys import GATE, is_gated
from node_labeler.reasons import Reason
from node_labeler_cli.preview.rows import Row


def stranded_nodes(nodes: Sequence[Node], rows: Sequence[Row]) -> list[Node]:
    """List the stranded Nodes.

    `rows` must cover the whole cluster. A Node is left out if its row already explains why it is gated.
    """
    explained = set()
    for row in rows:
        reason = row.outcome.reason
        if reason is Reason.INSTANCE_GONE or (row.is_host and reason is Reason.NO_TAGS):
            continue
        for node in row.decision.nodes or row.decision.subject.claims:
            explained.add(node.name)
    return [node for node in nodes if is_gated(node) and node.name not in explained]


def way_out(node: Node) -> str:
    advice = (
        "Delete the Node if its instance is gone. If it never had one, take it out of the gate's selector "
        f"and run kubectl taint node {node.name} {GATE}-"
    )
    if may_be_host(node):
        return f"If it is a host outside EC2, give the cluster a tag with if:host={node.name}. {advice}"
    return advice
