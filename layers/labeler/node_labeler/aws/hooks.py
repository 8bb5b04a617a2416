"""Answer our lifecycle hook, and no other. There is deliberately no way to send ABANDON."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from node_labeler.aws.calls import AwsFailure, call
from node_labeler.model import Action, Hook
from node_labeler.timing import Clock, Deadline

if TYPE_CHECKING:
    from mypy_boto3_autoscaling import AutoScalingClient

LAUNCHING = "autoscaling:EC2_INSTANCE_LAUNCHING"
REMEMBERED_FOR = timedelta(minutes=1)


class Hooks:
    def __init__(self, autoscaling: "AutoScalingClient", name: str, clock: Clock) -> None:
        self._autoscaling = autoscaling
        self._name = name
        self._clock = clock
        self._remembered: dict[str, tuple[Hook | None, datetime]] = {}

    def on_group(self, group: str, deadline: Deadline) -> list[Hook]:
        reply = call(
            "autoscaling:DescribeLifecycleHooks",
            deadline,
            lambda: self._autoscaling.describe_lifecycle_hooks(AutoScalingGroupName=group),
        )
        return [
            Hook(
                raw["LifecycleHookName"],
                raw["LifecycleTransition"],
                raw["HeartbeatTimeout"],
                raw["DefaultResult"],
            )
            for raw in reply.get("LifecycleHooks", [])
        ]

    def ours(self, group: str, deadline: Deadline) -> Hook | None:
        hooks = self.on_group(group, deadline)
        return next((hook for hook in hooks if (hook.name, hook.transition) == (self._name, LAUNCHING)), None)

    def ours_lately(self, group: str, deadline: Deadline) -> Hook | None:
        """Answer as `ours` does, but from memory if it can, since a burst asks about the same few groups."""
        now = self._clock()
        hook, expires = self._remembered.get(group, (None, now))
        if now >= expires:
            hook = self.ours(group, deadline)
            self._remembered[group] = hook, now + REMEMBERED_FOR
        return hook

    def proceed(self, action: Action, deadline: Deadline) -> bool:
        """Let the instance move on. Return False if it was no longer waiting."""
        method = self._autoscaling.complete_lifecycle_action
        return self._answer(
            "CompleteLifecycleAction", method, action, deadline, LifecycleActionResult="CONTINUE"
        )

    def hold(self, action: Action, deadline: Deadline) -> bool:
        """Restart the hook's timeout. Return False if the instance was no longer waiting."""
        method = self._autoscaling.record_lifecycle_action_heartbeat
        return self._answer("RecordLifecycleActionHeartbeat", method, action, deadline)

    def _answer(
        self, name: str, method: Callable[..., Any], action: Action, deadline: Deadline, **arguments: str
    ) -> bool:
        # One instance can pass the hook twice. The token is preferred to the instance's id, because a late
        # duplicate that was sent by id would release the second wait.
        arguments |= (
            {"LifecycleActionToken": action.token} if action.token else {"InstanceId": action.instance_id}
        )
        arguments |= {"AutoScalingGroupName": action.group, "LifecycleHookName": self._name}
        try:
            call(f"autoscaling:{name}", deadline, lambda: method(**arguments))
        except AwsFailure as failure:
            if failure.code == "ValidationError" and "no active lifecycle action" in failure.message.lower():
                return False
            raise
        return True
