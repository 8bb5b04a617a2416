"""The instances that a command is about, and what its flags allow on their Nodes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from node_labeler.decide.consent import EVERYTHING, NOTHING, Consent
from node_labeler_cli.errors import CannotRun, suggest
from node_labeler_cli.preview.rows import Row


@dataclass(frozen=True, kw_only=True)
class Selection:
    """By default it is the whole cluster, and allows no more than a sweep may do."""

    groups: Sequence[str] = ()
    node_pools: Sequence[str] = ()
    """The session moves a name here from `groups` once it knows that the name is a NodePool's."""
    instances: Sequence[str] = ()
    evict: bool = False
    trust_instance_tags: bool = False
    applying: bool = False
    """Whether `apply` is about to write these rows, which approves every loss that it shows."""

    @property
    def is_narrow(self) -> bool:
        return bool(self.groups or self.node_pools or self.instances)

    @property
    def consent(self) -> Consent:
        return Consent(
            losses=EVERYTHING if self.applying else NOTHING,
            instance_labels=EVERYTHING if self.trust_instance_tags else NOTHING,
            evict=self.evict,
        )

    def includes(self, row: Row) -> bool:
        if (self.groups or self.node_pools) and not self._is_in_a_chosen_pool(row):
            return False
        if self.instances:
            return row.instance in self.instances or row.outcome.node in self.instances
        return True

    def check(self, rows: Sequence[Row], also_known: Collection[str]) -> None:
        """Refuse an --instance that names nothing."""
        if not self.instances:
            return
        names = set(also_known)
        for row in rows:
            names.update(filter(None, (row.instance, row.outcome.node)))
        for name in self.instances:
            if name not in names:
                raise CannotRun(f"No instance or matched Node is called {name}.{suggest(name, names)}")

    def _is_in_a_chosen_pool(self, row: Row) -> bool:
        if row.outcome.group:
            return row.outcome.group in self.groups
        return row.subject is not None and row.subject.pool in self.node_pools
