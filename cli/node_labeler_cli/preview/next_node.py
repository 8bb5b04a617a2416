"""The Node that a pool would launch next, before and after a proposal."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from node_labeler.tags.faults import Fault
from node_labeler.tags.policy import Policy, Wish


class PoolFate(Enum):
    STAYS = auto()
    NEW = auto()
    REPLACED = auto()
    GOES = auto()


@dataclass(frozen=True, kw_only=True)
class NextNode:
    pool: str
    """The name to show: a group's, a NodePool's, or what the plan knows of a new pool's."""
    group: str | None
    """The Auto Scaling group that launches it today. It is None for a NodePool and for a new pool."""
    is_node_pool: bool
    fate: PoolFate
    before: Policy | None
    """None if the pool is new. Its `wishes` are certain, and its `may_get` are not."""
    after: Policy | None
    """None if the pool goes. Its `approved` has what the approve tags allow this Node to lose."""
    unlikely: Sequence[Wish] = ()
    """What it may get after the proposal only if its instance has a tag that no source shows."""
    loses: Sequence[Wish] = ()
    """The labels and taints of `before` that it would lose, or may."""
    new_faults: Sequence[Fault] = ()
    """The wrong tags that are certain to reach it, and did not before."""
