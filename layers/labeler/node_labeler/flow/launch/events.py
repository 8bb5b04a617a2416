"""Read the events that start the launch function. Fields that are not named here are ignored."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from pydantic import (
    AwareDatetime,
    BaseModel,
    Field,
    Json,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from node_labeler.decide.decision import Outcome
from node_labeler.model import INSTANCE_ID, Action, Launch
from node_labeler.reasons import Failure, Reason

LIFECYCLE = ("aws.autoscaling", "EC2 Instance-launch Lifecycle Action")
STATE_CHANGE = ("aws.ec2", "EC2 Instance State-change Notification")
PROBE_EVENT = {"source": "node-labeler", "detail-type": "Probe"}
TOKEN_LENGTH = 36

_AN_INSTANCE_ID = f"^{INSTANCE_ID.pattern}$"
_FIX = "Send the event as EventBridge delivers it, with no input transformer; events/ has samples."

Detail = TypeVar("Detail", bound=BaseModel)


class _Envelope(BaseModel):
    source: str
    detail_type: str = Field(alias="detail-type")
    time: AwareDatetime | None = None
    detail: Any = None

    @field_validator("time", mode="wrap")
    @classmethod
    def _none_if_unreadable(cls, value: object, parse: ValidatorFunctionWrapHandler) -> datetime | None:
        """The time only saves some work, so an event is still handled without it."""
        try:
            time: datetime | None = parse(value)
        except ValidationError:
            return None
        return time


class _LifecycleDetail(BaseModel):
    instance_id: str = Field(alias="EC2InstanceId", pattern=_AN_INSTANCE_ID)
    group: str = Field(alias="AutoScalingGroupName", min_length=1)
    hook: str = Field(alias="LifecycleHookName", min_length=1)
    token: str | None = Field(
        default=None, alias="LifecycleActionToken", min_length=TOKEN_LENGTH, max_length=TOKEN_LENGTH
    )
    transition: str | None = Field(default=None, alias="LifecycleTransition")
    origin: str | None = Field(default=None, alias="Origin")
    destination: str | None = Field(default=None, alias="Destination")


class _StateChangeDetail(BaseModel):
    instance_id: str = Field(alias="instance-id", pattern=_AN_INSTANCE_ID)
    state: str = Field(min_length=1)


class _SqsBatch(BaseModel):
    records: list[Any] = Field(alias="Records")


class _SqsRecord(BaseModel):
    body: Json[Any]


@dataclass(frozen=True, slots=True)
class Message:
    """One event of an SQS batch."""

    id: str | None
    content: Launch | Outcome
    """The launch that it announces, or an outcome that says why there is nothing to do."""

    @property
    def is_unreadable(self) -> bool:
        return isinstance(self.content, Outcome) and self.content.reason is Reason.INVALID_EVENT


def parse_batch(raw: object, hook_name: str) -> list[Message] | None:
    """Return None if `raw` is not an SQS batch. A record that cannot be read spoils no other."""
    try:
        batch = _SqsBatch.model_validate(raw)
    except ValidationError:
        return None
    return [_parse_record(record, hook_name) for record in batch.records]


def parse_event(raw: object, hook_name: str) -> Launch | Outcome:
    """Return the launch that the event announces, or an outcome that says why there is nothing to do."""
    try:
        event = _Envelope.model_validate(raw)
    except ValidationError:
        return Outcome.of(_invalid("it is not an EventBridge event"))
    try:
        if (event.source, event.detail_type) == LIFECYCLE:
            return _lifecycle(_detail(event, _LifecycleDetail), hook_name, event.time)
        if (event.source, event.detail_type) == STATE_CHANGE:
            return _state_change(_detail(event, _StateChangeDetail), event.time)
    except Failure as failure:
        return Outcome.of(failure)
    message = f"{event.detail_type!a} from {event.source!a} is not a launch. Check which rule sends it here."
    return Outcome(None, Reason.IGNORED, message)


def _parse_record(record: object, hook_name: str) -> Message:
    message_id = record.get("messageId") if isinstance(record, dict) else None
    try:
        body = _SqsRecord.model_validate(record).body
    except ValidationError:
        return Message(message_id, Outcome.of(_invalid(f"the body of message {message_id} is not JSON")))
    return Message(message_id, parse_event(body, hook_name))


def _detail(event: _Envelope, model: type[Detail]) -> Detail:
    if not isinstance(event.detail, dict):
        raise _invalid("it has no detail object")
    try:
        return model.model_validate(event.detail)
    except ValidationError as error:
        # pydantic's own text would quote the value, which may be a token.
        first = error.errors()[0]
        raise _invalid(f"detail.{first['loc'][0]} is missing or wrong ({first['msg']})") from None


def _lifecycle(detail: _LifecycleDetail, hook_name: str, time: datetime | None) -> Launch | Outcome:
    instance, group = detail.instance_id, detail.group
    if hook_name and detail.hook != hook_name:
        message = f"The hook {detail.hook!a} is not ours. To have it answered, name it {hook_name}."
        return Outcome(instance, Reason.IGNORED, message, group=group)
    if detail.transition == "autoscaling:EC2_INSTANCE_TERMINATING":
        return Outcome(instance, Reason.IGNORED, "The instance is terminating, not launching.", group=group)
    entering_pool = detail.destination == "WarmPool"
    leaving_pool = detail.origin == "WarmPool" and not entering_pool
    action = Action(group, instance, detail.token, entering_pool=entering_pool, leaving_pool=leaving_pool)
    return Launch(instance, action, time)


def _state_change(detail: _StateChangeDetail, time: datetime | None) -> Launch | Outcome:
    if detail.state != "running":
        return Outcome(detail.instance_id, Reason.IGNORED, f"The instance is {detail.state!a}, not running.")
    return Launch(detail.instance_id, time=time)


def _invalid(problem: str) -> Failure:
    return Failure(Reason.INVALID_EVENT, f"The event cannot be read: {problem}. {_FIX}")
