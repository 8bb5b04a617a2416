"""One run of a command: the account, the installation and the cluster, each found when it is first needed."""

from dataclasses import replace
from functools import cached_property

from node_labeler.flow.labeler import Labeler
from node_labeler.model import INSTANCE_ID
from node_labeler.reasons import Failure
from node_labeler.settings import Settings
from node_labeler.tags.facts import is_in_node_pool, pool_facts
from node_labeler_cli.errors import CannotRun, for_operator, why_unlisted
from node_labeler_cli.options import Where
from node_labeler_cli.preview.model import Alarm, Preview
from node_labeler_cli.preview.reading import Reading
from node_labeler_cli.preview.selection import Selection
from node_labeler_cli.session.account import Account, Stack
from node_labeler_cli.session.alarms import firing_alarms
from node_labeler_cli.session.connect import connect
from node_labeler_cli.session.details import ClusterDetails
from node_labeler_cli.session.groups import find_group, groups_of_pool
from node_labeler_cli.session.inventory import Inventory
from node_labeler_cli.session.karpenter import list_node_pools
from node_labeler_cli.session.rbac import why_the_sweep_cannot
from node_labeler_cli.session.sources import look_at_sources
from node_labeler_cli.terminal import note, warn


class Session:
    """Nothing is found twice, and a command that never asks for the cluster works while that is down."""

    def __init__(self, where: Where) -> None:
        self.where = where
        self._inventory: Inventory | None = None
        self._read_failure: Exception | None = None

    def for_cluster(self, name: str) -> "Session":
        """Return a session in the same account, for a command that learns the cluster from a group's tags."""
        session = Session(replace(self.where, cluster=name))
        session.account = self.account
        return session

    @cached_property
    def account(self) -> Account:
        return Account(self.where)

    @property
    def settings(self) -> Settings:
        """Return the installation's settings, or the defaults if there is none."""
        return self._installation[0]

    @property
    def stack(self) -> Stack | None:
        return self._installation[1]

    @property
    def has_brake(self) -> bool:
        """Say whether a loss that follows from a tag that we write will wait for approval."""
        return self.stack is None or self.stack.has_brake

    @cached_property
    def labeler(self) -> Labeler:
        """Return the functions' own code, with the operator's credentials."""
        return connect(self.account, self.settings)

    @cached_property
    def details(self) -> ClusterDetails:
        return ClusterDetails(self.labeler.api)

    @property
    def inventory(self) -> Inventory:
        """Read the cluster, once. A failure is kept too, so that we wait only once for one that is down."""
        if self._read_failure:
            raise self._read_failure
        if self._inventory is None:
            try:
                self._inventory = Inventory(self.labeler)
            except (CannotRun, Failure) as error:
                self._read_failure = error
                raise
        return self._inventory

    def connect(self) -> Labeler:
        """Find the cluster now, and say so if no installation gives the settings."""
        labeler = self.labeler
        if self.stack is None and not self.account.terraform_denied:
            note("No stack is deployed for this cluster, so the default settings apply.")
        return labeler

    def read(self, selection: Selection) -> Reading:
        """Return what a preview of the selection needs. Only what the inventory lacks is read for it."""
        inventory = self.inventory
        selection = self._take_in(selection)
        groups = list(selection.groups) if selection.is_narrow else list(inventory.hooks)
        snapshot = inventory.snapshot
        warnings: list[str] = []
        node_pools, node_pools_unread = None, None
        # `apply` writes Nodes, so it has no use for the sources that no Node reads.
        if not selection.applying:
            snapshot, warnings = look_at_sources(self.account, self.labeler, self.stack, snapshot, groups)
            node_pools, node_pools_unread = self._listed_node_pools
        return Reading(
            snapshot=snapshot,
            settings=self.labeler.settings,
            now=self.labeler.clock(),
            instance_ids=tuple(inventory.instance_ids),
            selection=selection,
            groups=groups,
            warnings=warnings,
            node_pools=node_pools,
            node_pools_unread=node_pools_unread,
        )

    def read_alarms(self) -> list[Alarm]:
        """Return the alarms that are firing. A preview is of use without them, so a failure only warns."""
        if self.stack is None:
            return []
        try:
            return firing_alarms(self.account, self.stack)
        except Failure as failure:
            warn(f"The alarms could not be read. {for_operator(failure)}")
            return []

    def with_rbac_warning(self, preview: Preview) -> Preview:
        """Add a warning if the preview has changes that the functions have no right to make."""
        if not preview.pending or self.stack is None or not self.stack.works:
            return preview
        warning = why_the_sweep_cannot(self.labeler.api, self.stack)
        if warning is None:
            return preview
        return replace(preview, faults=replace(preview.faults, warnings=[*preview.faults.warnings, warning]))

    @cached_property
    def _installation(self) -> tuple[Settings, Stack | None]:
        return self.account.installation(self.where.cluster)

    @cached_property
    def _listed_node_pools(self) -> tuple[list[str] | None, str | None]:
        """Return the NodePools' names, or why they cannot be listed. A preview is of use without them."""
        try:
            return [each["metadata"]["name"] for each in list_node_pools(self.labeler.api)], None
        except Failure as failure:
            return None, why_unlisted("nodepools", failure)

    def _take_in(self, selection: Selection) -> Selection:
        """Add the selected instances to the inventory, and call each group by its Auto Scaling name."""
        if selection.trust_instance_tags and not self.settings.trust_instance_tags:
            raise CannotRun(
                "The installation has TrustInstanceTags=false, so its next sweep would not keep what "
                "--trust-instance-tags gives. Leave the flag out, and put the tag on a group."
            )
        node_pools = sorted({name for name in selection.groups if self._means_node_pool(name)})
        group_names = set(selection.groups).difference(node_pools)
        groups = sorted({self._auto_scaling_name(name) for name in group_names})
        instance_ids = [name for name in selection.instances if INSTANCE_ID.fullmatch(name)]
        for name in groups:
            instance_ids += self.inventory.snapshot.groups[name].members
        self.inventory.add(instance_ids)
        return replace(selection, groups=groups, node_pools=node_pools)

    def _means_node_pool(self, name: str) -> bool:
        """A group's own name wins, since nothing else can name that group."""
        if name in self.inventory.hooks or name not in self._node_pools():
            return False
        groups = self._groups_of_pool(name)
        if groups:
            raise CannotRun(
                f"{name} could be the NodePool {name} or the group {' or '.join(groups)}. "
                "Name the group in full, or name the NodePool's Nodes with --instance."
            )
        return True

    def _node_pools(self) -> set[str]:
        """Name the NodePools. Those that have a Node are known even if none can be listed."""
        snapshot = self.inventory.snapshot
        instances = [snapshot.instances[key] for key in snapshot.joined]
        with_nodes = {pool_facts("", each.tags)["pool"] for each in instances if is_in_node_pool(each)}
        listed, _ = self._listed_node_pools
        return with_nodes.union(listed or ())

    def _groups_of_pool(self, name: str) -> list[str]:
        known = self.inventory.snapshot.groups
        return groups_of_pool(name, {group: known[group].tags for group in self.inventory.hooks})

    def _auto_scaling_name(self, name: str) -> str:
        """Look among the cluster's groups first. Their Nodes may be the only sign that they are its own."""
        if name in self.inventory.hooks:
            return name
        groups = self._groups_of_pool(name)
        if len(groups) > 1:
            raise CannotRun(f"{name} could be {' or '.join(groups)}. Name one of those.")
        if groups:
            return groups[0]
        known = self.inventory.snapshot.groups
        found = find_group(self.account, name, self.settings.cluster_name).name
        if found not in known:
            raise CannotRun(
                f"The group {found} appeared while the cluster was being read. Run the command again."
            )
        return found
