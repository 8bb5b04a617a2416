"""Whether a Node is new, still starting or serving. That decides how freely it may be changed."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from node_labeler.model import Node
from node_labeler.own_keys import is_gated, markers_on

NEW_NODE = timedelta(minutes=2)
JOIN_WINDOW = timedelta(minutes=15)
"""A Node that registers later than this after its instance's launch may have registered before."""
BEFORE_EKS = timedelta(seconds=30)
"""After this long, EKS has given a Node its node group's taints, and an agent may have lifted one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """What a run knows that the Node itself does not show."""

    hook_is_open: bool
    correcting: str | None
    """The uid of a Node that this run gave its first labelling moments ago."""


NO_EVIDENCE = Evidence(hook_is_open=False, correcting=None)
ON_HOOK = Evidence(hook_is_open=True, correcting=None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Standing:
    new: bool
    """Whether a write is the Node's first labelling."""
    serving: bool
    """Whether pods may depend on what the Node has. Nothing is taken from such a Node without approval."""
    may_evict: bool
    ahead_of_eks: bool
    """Whether the Node may be given its managed node group's own labels and taints."""


def standing_of(
    node: Node, now: datetime, evidence: Evidence, *, instance_created: datetime | None, evict: bool
) -> Standing:
    """`evict` is consent to new NoExecute taints. `instance_created` is None for a host."""
    age = now - node.created
    looks_new = not markers_on(node) and (is_gated(node) or age < NEW_NODE)
    new = looks_new or node.uid == evidence.correcting

    # A new Node object does not prove that no pod runs there. Pods stay bound to a Node that is deleted and
    # registers again, and the gate can be put on a Node that has run for long. Nothing says when a host
    # started, so any host may have pods.
    joined_at_launch = instance_created is not None and node.created - instance_created <= JOIN_WINDOW
    has_no_pods = new and joined_at_launch and (evidence.hook_is_open or age < JOIN_WINDOW)

    return Standing(
        new=new,
        serving=not (new or evidence.hook_is_open),
        may_evict=evict or has_no_pods,
        ahead_of_eks=new and (is_gated(node) or age < BEFORE_EKS),
    )
