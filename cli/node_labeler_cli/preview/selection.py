"""The instances that --group and --instance choose."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from node_labeler.decide.consent import EVERYTHING, NOTHING, Consent
from node_labeler.model import INSTANCE_ID
from node_labeler_cli.errors import CannotRun, suggest
from node_labeler_cli.session.account import Account
from node_labeler_cli.session.groups import find_group
from node_labeler_cli.session.inventory import Inventory, Row


@dataclass(frozen=True)
class Selection:
    groups: Sequence[str]
    instances: Sequence[str]
    evict: bool
    trust_instance_tags: bool

    @property
    def is_narrow(self) -> bool:
        return bool(self.groups or self.instances)

    @property
    def consent(self) -> Consent:
        """Return what the flags allow. No flag approves a loss."""
        labels = EVERYTHING if self.trust_instance_tags else NOTHING
        return Consent(losses=NOTHING, instance_labels=labels, evict=self.evict)

    def includes(self, row: Row) -> bool:
        in_group = not self.groups or row.outcome.group in self.groups
        named = not self.instances or row.instance in self.instances or row.outcome.node in self.instances
        return in_group and named

    def check(self, rows: Sequence[Row], also_known: Collection[str] = ()) -> None:
        names = {name for row in rows for name in (row.instance, row.outcome.node) if name} | set(also_known)
        for name in self.instances:
            if name not in names:
                raise CannotRun(f"No instance or matched Node is called {name}.{suggest(name, names)}")


def select(account: Account, inventory: Inventory, selection: Selection) -> list[Row]:
    """Pick the selection's rows, with every loss approved, as `apply` shows and writes them."""
    selection = take_in(account, inventory, selection)
    rows = inventory.rows(replace(selection.consent, losses=EVERYTHING))
    selection.check(rows)
    return list(filter(selection.includes, rows))


def take_in(account: Account, inventory: Inventory, selection: Selection) -> Selection:
    """Add the selected instances to the inventory, and call each group by its Auto Scaling name."""
    if selection.trust_instance_tags and not inventory.labeler.settings.trust_instance_tags:
        raise CannotRun(
            "The installation has TrustInstanceTags=false, so its next sweep would not keep what "
            "--trust-instance-tags gives. Leave the flag out, and put the tag on a group."
        )
    cluster, known = inventory.labeler.settings.cluster_name, inventory.snapshot.groups
    groups = {name if name in known else find_group(account, name, cluster).name for name in selection.groups}
    if late := sorted(groups - known.keys()):
        raise CannotRun(
            f"The group {late[0]} appeared while the cluster was being read. Run the command again."
        )
    inventory.add([key for name in groups for key in known[name].members])
    inventory.add(list(filter(INSTANCE_ID.fullmatch, selection.instances)))
    return replace(selection, groups=sorted(groups))
