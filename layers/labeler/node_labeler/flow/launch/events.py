"""Read the events that start the launch function."""

from datetime import UTC, datetime
from typing import Any

from aws_lambda_powertools.utilities.data_classes import EventBridgeEvent, SQSRecord

from node_labeler.decide.decision import Outcome
from node_labeler.model import INSTANCE_ID, Action, Launch
from node_labeler.reasons import Failure, Reason

LIFECYCLE = ("aws.autoscaling", "EC2 Instance-launch Lifecycle Action")
STATE_CHANGE = ("aws.ec2", "EC2 Instance State-change Notification")
PROBE_EVENT = {"source": "node-labeler", "detail-type": "Probe"}
TOKEN_LENGTH = 36

_FIX = "Send the event as EventBridge delivers it, with no input transformer; events/ has samples."


def parse_batch(raw: object, hook_name: str) -> list[tuple[str | None, Launch | Outcome]] | None:
    """Return each SQS message's id and its parsed event, or None if `raw` is not an SQS batch."""
    records = raw.get("Records") if isinstance(raw, dict) else None
    if not isinstance(records, list):
        return None
    messages = [SQSRecord(record if isinstance(record, dict) else {}) for record in records]
    return [(message.get("messageId"), _parse_message(message, hook_name)) for message in messages]


def _parse_message(message: SQSRecord, hook_name: str) -> Launch | Outcome:
    try:
        body = message.json_body
    except (KeyError, TypeError, ValueError, RecursionError):
        return Outcome.of(_invalid(f"the body of message {message.get('messageId')} is not JSON"))
    return parse_event(body, hook_name)


def parse_event(raw: object, hook_name: str) -> Launch | Outcome:
    """Return the launch that the event announces, or an outcome that says why there is nothing to do."""
    if not isinstance(raw, dict) or not {"source", "detail-type"} <= raw.keys():
        return Outcome.of(_invalid("it is not an EventBridge event"))
    event = EventBridgeEvent(raw)
    try:
        if (event.source, event.detail_type) == LIFECYCLE:
            return _lifecycle(_detail(event), hook_name, _time(event))
        if (event.source, event.detail_type) == STATE_CHANGE:
            return _state_change(_detail(event), _time(event))
    except Failure as failure:
        return Outcome.of(failure)
    message = f"{event.detail_type!a} from {event.source!a} is not a launch. Check which rule sends it here."
    return Outcome(None, Reason.IGNORED, message)


def _lifecycle(detail: dict[str, Any], hook_name: str, time: datetime | None) -> Launch | Outcome:
    instance = _instance_id(detail, "EC2InstanceId")
    group, hook = _text(detail, "AutoScalingGroupName"), _text(detail, "LifecycleHookName")
    if hook_name and hook != hook_name:
        message = f"The hook {hook!a} is not ours. To have it answered, name it {hook_name}."
        return Outcome(instance, Reason.IGNORED, message, group=group)
    if detail.get("LifecycleTransition") == "autoscaling:EC2_INSTANCE_TERMINATING":
        return Outcome(instance, Reason.IGNORED, "The instance is terminating, not launching.", group=group)
    token = detail.get("LifecycleActionToken")
    if token is not None and (not isinstance(token, str) or len(token) != TOKEN_LENGTH):
        raise _invalid(f"detail.LifecycleActionToken is not {TOKEN_LENGTH} characters")
    entering_pool = detail.get("Destination") == "WarmPool"
    leaving_pool = detail.get("Origin") == "WarmPool" and not entering_pool
    return Launch(instance, Action(group, instance, token, entering_pool, leaving_pool=leaving_pool), time)


def _state_change(detail: dict[str, Any], time: datetime | None) -> Launch | Outcome:
    instance, state = _instance_id(detail, "instance-id"), _text(detail, "state")
    if state != "running":
        return Outcome(instance, Reason.IGNORED, f"The instance is {state!a}, not running.")
    return Launch(instance, time=time)


def _time(event: EventBridgeEvent) -> datetime | None:
    try:
        return datetime.fromisoformat(event.time).astimezone(UTC)
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _detail(event: EventBridgeEvent) -> dict[str, Any]:
    if not isinstance(event.get("detail"), dict):
        raise _invalid("it has no detail object")
    return event.detail


def _instance_id(detail: dict[str, Any], field: str) -> str:
    value = _text(detail, field)
    if not INSTANCE_ID.fullmatch(value):
        raise _invalid(f"detail.{field} is not an instance id")
    return value


def _text(detail: dict[str, Any], field: str) -> str:
    value = detail.get(field)
    if not isinstance(value, str) or not value:
        raise _invalid(f"detail.{field} is missing")
    return value


def _invalid(problem: str) -> Failure:
    return Failure(Reason.INVALID_EVENT, f"The event cannot be read: {problem}. {_FIX}")
