"""Work out what every Node of a group would get, even while it has no instance. No I/O."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import date

from node_labeler.model import Entry, Group, Kind, NodeGroup, Owner, Slot
from node_labeler.reasons import Failure
from node_labeler.settings import Settings
from node_labeler.tags import autoscaler
from node_labeler.tags.policy import Wish
from node_labeler.tags.protection import role_of
from node_labeler.tags.resolver import Inherited, read_next_policy


@dataclass(frozen=True)
class SourceTags:
    """The tags of one source, or why they could not be read."""

    owner: Owner
    name: str
    tags: Mapping[str, str] | Failure


@dataclass
class Foresight:
    wishes: dict[Slot, Wish] = field(default_factory=dict)
    """The labels and taints of every Node. Node-template tags do not count as a source of them."""
    varying: list[str] = field(default_factory=list)
    """The items that differ from one instance to the next."""
    modes: set[str] = field(default_factory=set)
    """The values that node-labeler:autoscaler-tags may have for an instance."""

    def would_apply_copy(self, entry: Entry) -> bool:
        """Say whether the labeler would read the entry's node-template tag as a request of its own."""
        is_role = entry.kind is Kind.LABEL and role_of(entry) is not None
        return "all" in self.modes or ("roles" in self.modes and is_role)


def foresee(sources: Sequence[SourceTags], allowed: Set[str]) -> Foresight:
    """Resolve a group's tags with those of its other sources. Raises `Failure` if one is unusable."""
    names: dict[Owner, str] = {}
    tags: dict[Owner, Mapping[str, str]] = {}
    for source in sources:
        if isinstance(source.tags, Failure):
            raise source.tags
        names[source.owner] = source.name
        # The node-template tags are what is being worked out, so they must not feed the result.
        tags[source.owner] = {k: v for k, v in source.tags.items() if not k.startswith(autoscaler.PREFIX)}

    node_group = None
    if Owner.NODEGROUP in tags:
        node_group = NodeGroup(names[Owner.NODEGROUP], tags[Owner.NODEGROUP])
    inherited = Inherited(
        group=Group(names[Owner.GROUP], tags[Owner.GROUP]),
        node_group=node_group,
        cluster_tags=tags.get(Owner.CLUSTER),
    )
    settings = Settings(names.get(Owner.CLUSTER, ""), "", allow_protected=frozenset(allowed))
    # No approval has a say in what a new Node gets, so they may as well all have expired.
    policy = read_next_policy(tags.get(Owner.INSTANCE, {}), inherited, settings, date.max).checked()
    return Foresight(
        wishes={slot: wish for slot, wish in policy.wishes.items() if not wish.entry.annotation},
        varying=[wish.item for wish in policy.may_get if not wish.entry.annotation],
        modes=set(policy.autoscaler_modes),
    )
