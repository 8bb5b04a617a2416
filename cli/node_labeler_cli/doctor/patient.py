"""What a check is given. Each part is read once, when a check first asks for it."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from node_labeler.aws.calls import AwsFailure
from node_labeler.decide.snapshot import Snapshot
from node_labeler_cli.doctor.checks import Problem, Skip
from node_labeler_cli.doctor.probe import invoke_probe
from node_labeler_cli.groups.advice import enroll_command
from node_labeler_cli.preview.build import build_preview
from node_labeler_cli.preview.reading import Reading
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.selection import Selection
from node_labeler_cli.session.account import Stack, is_denial
from node_labeler_cli.session.inventory import Inventory
from node_labeler_cli.session.session import Session


class Patient:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.account = session.account
        self.settings = session.settings
        self.stack = session.stack

    def enroll_command(self, group: str, *flags: str) -> str:
        return enroll_command(self.account.where, self.settings.cluster_name, group, *flags)

    @property
    def working_stack(self) -> Stack:
        if self.stack is None or not self.stack.works:
            raise Skip("no working stack")
        return self.stack

    @property
    def inventory(self) -> Inventory:
        return self.session.inventory

    @cached_property
    def reading(self) -> Reading:
        return self.session.read(Selection())

    @cached_property
    def rows(self) -> list[Row]:
        return list(build_preview(self.reading, None, self.session.details).rows)

    @property
    def sources(self) -> tuple[Snapshot, list[str]]:
        """Return the snapshot, and warnings about tags that are not read."""
        return self.reading.snapshot, list(self.reading.warnings)

    @cached_property
    def probed(self) -> tuple[bool, Any]:
        """Return whether the launch function crashed on the probe, and its answer."""
        try:
            return invoke_probe(self.account, self.working_stack)
        except AwsFailure as failure:
            if is_denial(failure):  # A reader lacks this right on purpose, since an event can release a hook.
                raise Skip("only an operator may invoke the function") from None
            raise


Check = Callable[[Patient], Iterator[Problem]]
