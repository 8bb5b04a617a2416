"""Launch lifecycle actions and warm pools, which moto lacks, on top of its Auto Scaling backend.

Unlike the real service, it does not replace an instance that it abandons.
"""

import uuid
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from moto.autoscaling.models import AutoScalingBackend, FakeAutoScalingGroup, InstanceState, LifecycleHook

from node_labeler.aws.hooks import LAUNCHING
from node_labeler_cli.sandbox.account import ACCOUNT, REGION
from node_labeler_cli.sandbox.clock import SandboxClock

Json = dict[str, Any]

POOL = "WarmPool"
GROUP = "AutoScalingGroup"


def envelope(source: str, detail_type: str, detail: Json, resource: str, now: datetime) -> Json:
    return {
        "version": "0",
        "id": str(uuid.uuid4()),
        "detail-type": detail_type,
        "source": source,
        "account": ACCOUNT,
        "time": now.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "region": REGION,
        "resources": [resource],
        "detail": detail,
    }


@dataclass(eq=False)
class _PendingAction:
    member: InstanceState
    hook: LifecycleHook
    started: datetime
    heartbeat: datetime
    token: str = field(default_factory=lambda: str(uuid.uuid4()))

    @property
    def expires(self) -> datetime:
        timeout = timedelta(seconds=self.hook.heartbeat_timeout)
        return min(self.heartbeat + timeout, self.started + min(timedelta(hours=48), 100 * timeout))


class Lifecycle:
    """Callers hold the cloud's lock."""

    def __init__(self, backend: AutoScalingBackend, clock: SandboxClock) -> None:
        self._backend = backend
        self._clock = clock
        self._waits: list[_PendingAction] = []
        self.members: dict[str, InstanceState] = {}
        self.events: list[Json] = []
        """Every launch event so far. The caller must deliver them, since nothing else does."""

    def catch_up(self) -> None:
        """Hook what moto has launched since the last call, and end the waits whose time is up."""
        for group in self._backend.autoscaling_groups.values():
            for member in list(group.instance_states):
                if member.instance_id not in self.members:
                    self.admit(member, GROUP)
        now = self._clock()
        for wait in self._waits[:]:
            hook = self._backend.lifecycle_hooks.get(f"{wait.hook.auto_scaling_group_name}_{wait.hook.name}")
            wait.hook = hook or wait.hook
            # AWS abandons a waiting launch when its hook is deleted.
            if hook is None or wait.member.instance.state == "terminated":
                self._end(wait, "ABANDON")
            elif now >= wait.expires:
                self._end(wait, wait.hook.default_result)

    def admit(self, member: InstanceState, destination: str) -> None:
        group = member.auto_scaling_group
        origin = POOL if member.lifecycle_state.startswith("Warmed") else "EC2"
        self.members[member.instance_id] = member
        if origin == "EC2":
            member.instance.add_tags(group.get_propagated_tags())  # The group beats the launch template.
        if destination == POOL:
            group.instance_states.remove(member)
        elif origin == POOL:
            group.instance_states.append(member)
        member.lifecycle_state = "Warmed:Pending:Wait" if destination == POOL else "Pending:Wait"
        now = self._clock()
        for hook in self._hooks(group):
            wait = _PendingAction(member, hook, now, now)
            self._waits.append(wait)
            detail = {
                "LifecycleActionToken": wait.token,
                "AutoScalingGroupName": group.name,
                "LifecycleHookName": hook.name,
                "EC2InstanceId": member.instance_id,
                "LifecycleTransition": LAUNCHING,
                "Origin": origin,
                "Destination": destination,
            }
            kind = "EC2 Instance-launch Lifecycle Action"
            self.events.append(envelope("aws.autoscaling", kind, detail, group.arn, now))
        self._proceed_if_done(member)

    def answer(self, params: Any, result: str | None) -> bool:
        """Complete an action or, if `result` is None, record its heartbeat.

        Return False if there is no such action.
        """
        token = params.get("LifecycleActionToken")
        for wait in self._waits:
            if token:
                is_named = wait.token == token
            else:
                is_named = wait.member.instance_id == params.get("InstanceId")
            if (
                is_named
                and wait.hook.name == params["LifecycleHookName"]
                and wait.member.auto_scaling_group_name == params["AutoScalingGroupName"]
            ):
                if result:
                    self._end(wait, result)
                else:
                    wait.heartbeat = self._clock()
                return True
        return False

    def pool(self, group: str) -> list[InstanceState]:
        members = self.members.values()
        return [
            m
            for m in members
            if m.auto_scaling_group_name == group and m.lifecycle_state.startswith("Warmed")
        ]

    def remove(self, member: InstanceState, state: str) -> None:
        group = member.auto_scaling_group
        self._waits = [wait for wait in self._waits if wait.member is not member]
        member.lifecycle_state = state
        if member in group.instance_states:
            group.instance_states.remove(member)
            group.desired_capacity = len(group.instance_states)

    def _end(self, wait: _PendingAction, result: str) -> None:
        if wait not in self._waits:
            return
        self._waits.remove(wait)
        if result == "CONTINUE":
            self._proceed_if_done(wait.member)
        else:
            self.remove(wait.member, "Terminated")
            if wait.member.instance.state != "terminated":
                wait.member.instance.terminate()

    def _proceed_if_done(self, member: InstanceState) -> None:
        if not any(wait.member is member for wait in self._waits):
            member.lifecycle_state = (
                "Warmed:Stopped" if member.lifecycle_state.startswith("Warmed") else "InService"
            )

    def _hooks(self, group: FakeAutoScalingGroup) -> list[LifecycleHook]:
        hooks = self._backend.describe_lifecycle_hooks(group.name)
        return [hook for hook in hooks if hook.lifecycle_transition == LAUNCHING]
