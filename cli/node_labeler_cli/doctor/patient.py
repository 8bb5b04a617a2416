"""What a check is given. Each part is read once, when a check first asks for it."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from node_labeler.aws.calls import AwsFailure
from node_labeler.decide.consent import NO_CONSENT
from node_labeler.decide.snapshot import Snapshot
from node_labeler.reasons import Failure
from node_labeler.settings import Settings
from node_labeler_cli.doctor.checks import Problem, Skip
from node_labeler_cli.doctor.probe import invoke_probe
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.groups.advice import enroll_command
from node_labeler_cli.session.account import Account, Stack, is_denial
from node_labeler_cli.session.connect import connect
from node_labeler_cli.session.inventory import Inventory, Row
from node_labeler_cli.session.refusals import with_refusals
from node_labeler_cli.session.sources import look_at_sources


class Patient:
    def __init__(self, account: Account, settings: Settings, stack: Stack | None) -> None:
        self.account = account
        self.settings = settings
        self.stack = stack

    def enroll_command(self, group: str, *flags: str) -> str:
        return enroll_command(self.account.where, self.settings.cluster_name, group, *flags)

    @property
    def working_stack(self) -> Stack:
        if self.stack is None or not self.stack.works:
            raise Skip("no working stack")
        return self.stack

    @property
    def inventory(self) -> Inventory:
        if isinstance(self._inventory, Exception):
            raise self._inventory
        return self._inventory

    @cached_property
    def rows(self) -> list[Row]:
        return with_refusals(self.inventory.labeler.api, self.inventory.rows(NO_CONSENT))

    @cached_property
    def sources(self) -> tuple[Snapshot, list[str]]:
        """Return the snapshot, and warnings about tags that are not read.

        The snapshot includes the node groups of empty groups.
        """
        inventory = self.inventory
        return look_at_sources(
            self.account, inventory.labeler, self.stack, inventory.snapshot, inventory.hooks
        )

    @cached_property
    def probed(self) -> tuple[bool, Any]:
        """Return whether the launch function crashed on the probe, and its answer."""
        try:
            return invoke_probe(self.account, self.working_stack)
        except AwsFailure as failure:
            if is_denial(failure):  # A reader lacks this right on purpose, since an event can release a hook.
                raise Skip("only an operator may invoke the function") from None
            raise

    @cached_property
    def _inventory(self) -> Inventory | Exception:
        """Read the inventory once.

        A failure is cached too, so that we wait only once for an unreachable cluster.
        """
        try:
            return Inventory(connect(self.account, self.settings))
        except (CannotRun, Failure) as error:
            return error


Check = Callable[[Patient], Iterator[Problem]]
