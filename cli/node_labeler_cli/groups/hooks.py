"""Read and remove our hook on a group, with no help from the cluster.

Deleting a hook abandons whatever waits on it, whatever its default result. So a removal releases first.
"""

import time
from dataclasses import replace
from functools import cached_property

from node_labeler.aws.calls import CONFIG
from node_labeler.aws.fleet import Fleet
from node_labeler.aws.hooks import Hooks
from node_labeler.model import WAITING, Action, Group, Hook
from node_labeler.timing import system_clock
from node_labeler_cli.errors import CannotRun
from node_labeler_cli.groups import calls
from node_labeler_cli.session.account import NO_DEADLINE, Account
from node_labeler_cli.session.groups import read_again

LOOKS = 30
SECONDS_BETWEEN_LOOKS = 2

_ABOUT_TO_WAIT = {"Pending", "Warmed:Pending"}


class GroupHooks:
    """One installation's hook, on whichever group is named."""

    def __init__(self, account: Account, hook_name: str) -> None:
        self._account = account
        self._client = account.session.client("autoscaling", config=CONFIG)
        self._hooks = Hooks(self._client, hook_name, system_clock)

    def find(self, group: str) -> Hook | None:
        return self._hooks.ours(group, NO_DEADLINE)

    def waiting(self, group: str) -> list[str]:
        """Return the instances that a removal would release now."""
        states = self._states(group)
        return sorted(instance for instance, state in states.items() if state in WAITING)

    def remove(self, group: str, hook: Hook) -> list[str]:
        """Remove the hook, and return the instances that were released.

        The hook is deleted only after a look finds no launch that still needs an answer.
        """
        disarm(group, hook).run(self._account)
        # An instance waits once to enter a warm pool and once to leave it, so each state gets its own answer.
        answered: set[tuple[str, str]] = set()
        released = []
        for _ in range(LOOKS):
            states = self._states(group)
            unanswered = []
            for instance, state in states.items():
                if state in WAITING and (instance, state) not in answered:
                    unanswered.append(instance)

            if unanswered:
                for instance in unanswered:
                    answered.add((instance, states[instance]))
                    if self._hooks.proceed(Action(group, instance), NO_DEADLINE):
                        released.append(instance)
            elif _ABOUT_TO_WAIT.intersection(states.values()):
                time.sleep(SECONDS_BETWEEN_LOOKS)
            else:
                calls.delete_hook(group, hook.name).run(self._account)
                return released
        raise CannotRun(
            f"{group} keeps launching instances, so its hook was set to CONTINUE but not deleted. "
            "Run this again later."
        )

    def _states(self, group: str) -> dict[str, str]:
        """Read the lifecycle state of each instance in the group and in its warm pool."""
        raw = read_again(self._account, group).raw
        states = {member["InstanceId"]: member["LifecycleState"] for member in raw.get("Instances", [])}
        if "WarmPoolConfiguration" in raw:
            states.update(self._fleet.warm_pool(Group(group, has_warm_pool=True), NO_DEADLINE))
        return states

    @cached_property
    def _fleet(self) -> Fleet:
        return Fleet(self._account.session, self._client)


def disarm(group: str, hook: Hook) -> calls.GroupCall:
    """Set the hook's default result to CONTINUE.

    This is done first, so that no instance is abandoned if the removal stops half way.
    """
    return calls.put_hook(group, replace(hook, default_result="CONTINUE"))
