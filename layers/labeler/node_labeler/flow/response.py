"""What a handler returns. Programs read these fields, so they are part of the interface."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field, field_serializer

from node_labeler.decide.decision import Outcome
from node_labeler.flow.turns import in_turns
from node_labeler.reasons import Reason

MOST_RESULTS = 1000
MOST_CHARACTERS = 3_000_000
"""The results' messages share this much room, since Lambda refuses a reply of over 6 MB."""


class InstanceResult(BaseModel):
    instance: str | None
    node: str | None
    reason: Reason
    message: str


class BatchItemFailure(BaseModel):
    message_id: str = Field(serialization_alias="itemIdentifier")


class HandlerResponse(BaseModel):
    results: list[InstanceResult]
    truncated: int
    """How many results were left out."""
    batch_item_failures: list[BatchItemFailure] = Field(default=[], serialization_alias="batchItemFailures")
    """Only for SQS: the messages to deliver again."""
    credentials_expire: datetime | None = None
    """Only for a probe: when the secret's credentials expire, if they do."""

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "HandlerResponse":
        shown = outcomes
        if len(outcomes) > MOST_RESULTS:
            shown = _faults_first(outcomes)[:MOST_RESULTS]
        room = MOST_CHARACTERS // max(len(shown), 1)
        results = [_result(outcome, room) for outcome in shown]
        return cls(results=results, truncated=len(outcomes) - len(shown))

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)

    @field_serializer("credentials_expire")
    def _with_numeric_offset(self, time: datetime | None) -> str | None:
        return time.isoformat() if time else None


def _faults_first(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Sort the faults first.

    One outcome is taken from each cause in turn, so that a cause which repeats a thousand times does not hide
    the others.
    """
    by_turn = in_turns(outcomes, lambda outcome: (outcome.reason, outcome.group))
    return sorted(by_turn, key=lambda outcome: not outcome.reason.is_fault)


def _result(outcome: Outcome, room: int) -> InstanceResult:
    message = " ".join([outcome.message, *(f"Warning: {warning}" for warning in outcome.warnings)])
    if len(message) > room:
        message = f"{message[:room]}..."
    return InstanceResult(
        instance=outcome.instance, node=outcome.node, reason=outcome.reason, message=message
    )
