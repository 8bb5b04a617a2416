"""The Node that a pool would launch next, before and after a proposal."""

from dataclasses import dataclass
from enum import Enum, auto

from node_labeler.tags.policy import Policy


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
