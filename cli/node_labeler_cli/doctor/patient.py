"""What a check is given. Each part is read once, when a check first asks for it."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from node_labeler.aws.calls import AwsFailure
from node_labeler_cli.doctor.probe import ProbeReply, invoke_probe
from node_labeler_cli.doctor.problems import Skip
from node_labeler_cli.groups.shell import enroll_command
from node_labeler_cli.preview.build import build_preview
from node_labeler_cli.preview.model import Preview
from node_labeler_cli.preview.reading import Reading
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.selection import Selection
from node_labeler_cli.session.account import Stack, install_command, is_denial
from node_labeler_cli.session.groups import GroupDetails
from node_labeler_cli.session.inventory import Inventory
from node_labeler_cli.session.session import Session


class Patient:
    """A check that needs nothing from the cluster can still be made while the cluster is down."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.account = session.account
        self.settings = session.settings
        self.stack = session.stack

    @property
    def working_stack(self) -> Stack:
        """Return the installation, or skip the check if none works."""
        if self.stack is None or not self.stack.works:
            raise Skip("no working stack")
        return self.stack

    @property
    def inventory(self) -> Inventory:
        return self._session.inventory

    @cached_property
    def reading(self) -> Reading:
        return self._session.read(Selection())

    @cached_property
    def preview(self) -> Preview:
        """Return what `plan` would show of the whole cluster, with no edit."""
        return build_preview(self.reading, None, self._session.details)

    @property
    def rows(self) -> Sequence[Row]:
        return self.preview.rows

    @property
    def now(self) -> datetime:
        """Return the time at which the cluster was read."""
        return self.reading.now

    @cached_property
    def probe_reply(self) -> ProbeReply:
        try:
            return invoke_probe(self.account, self.working_stack)
        except AwsFailure as failure:
            if is_denial(failure):  # A reader lacks this right on purpose, since an event can release a hook.
                raise Skip("only an operator may invoke the function") from None
            raise

    def group(self, name: str) -> GroupDetails:
        """Return the group as it was listed when the cluster was read."""
        return GroupDetails(self.reading.snapshot.groups[name].description)

    def enroll_command(self, group: str, *flags: str) -> str:
        return enroll_command(self.account.where, self.settings.cluster_name, group, *flags)

    def install_command(self, *flags: str) -> str:
        return install_command(self.account.where, self.settings.cluster_name, *flags)

    def how_to_set(self, parameter: str, value: str) -> str:
        """Return a clause that says how to change a setting, or to install with it."""
        if self.stack:
            return self.stack.how_to_set(parameter, value)
        return f"run {self.install_command('--set', f'{parameter}={value}')}"
