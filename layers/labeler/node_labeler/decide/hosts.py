"""Which Nodes are hosts: machines outside EC2, which only their name and the cluster's tags describe."""

from node_labeler.decide.identity import address_in_name, ids_to_try
from node_labeler.model import Node, Owner
from node_labeler.own_keys import FOUND, is_marked_as_host, markers_on


def may_be_host(node: Node) -> bool:
    """Say whether nothing on the Node itself ties it to an instance.

    Markers are checked first. Otherwise a kubelet could change what it claims to be, and so choose whether it
    counts as a host.
    """
    if is_marked_as_host(node):
        return True
    # A terminated instance has no address left to be found by, so its Node is known only by these signs.
    other_source = set(markers_on(node).values()) - {Owner.HOST, FOUND}
    return not (other_source or ids_to_try(node) or address_in_name(node))
