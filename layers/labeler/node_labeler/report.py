"""Say what happened: a log line for each outcome, embedded metrics, and the handler's result."""

from collections import Counter
from datetime import timedelta
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from node_labeler.assess import Outcome
from node_labeler.markers import markers_on
from node_labeler.reasons import Reason
from node_labeler.settings import Settings
from node_labeler.timing import Clock

NAMESPACE = "NodeLabeler"
JUST_JOINED = timedelta(minutes=15)
"""An older Node with no hook waiting is being enrolled late, which says nothing of our speed."""

logger = Logger(service="node-labeler")


class Report:
    """One invocation's. Metrics have no dimension for group or instance, since each value is billed."""

    def __init__(self, settings: Settings, clock: Clock, request_id: str | None) -> None:
        self._settings = settings
        self._clock = clock
        self._request_id = request_id
        self._outcomes: list[Outcome] = []
        self._seconds_to_label: list[float] = []

    def add(self, outcome: Outcome) -> None:
        self._outcomes.append(outcome)
        if outcome.reason is Reason.LABELED and not self._settings.dry_run:
            ages = [self._clock() - plan.node.created for plan in outcome.plans if not markers_on(plan.node)]
            self._seconds_to_label += [
                max(0, age.total_seconds()) for age in ages if outcome.hook or age < JUST_JOINED
            ]
        calm = outcome.reason.continues or outcome.reason in {Reason.IGNORED, Reason.INSTANCE_GONE}
        log = logger.info if calm and not outcome.warnings else logger.warning
        fields = {
            "cluster": self._settings.cluster_name,
            "reason": outcome.reason.value,
            "instance": outcome.instance,
            "group": outcome.group,
            "node": outcome.node,
            "hook": outcome.hook,
            "warnings": list(outcome.warnings) or None,
            "dry_run": self._settings.dry_run or None,
            "request_id": self._request_id,
        }
        log(outcome.message, extra=fields)

    def publish(self, **gauges: int) -> None:
        for reason, count in Counter(outcome.reason for outcome in self._outcomes).items():
            metrics = self._metrics()
            metrics.add_dimension("Reason", reason.value)
            metrics.add_metric("Outcomes", MetricUnit.Count, count)
            metrics.flush_metrics()
        if gauges or self._seconds_to_label:
            metrics = self._metrics()
            for seconds in self._seconds_to_label:
                metrics.add_metric("TimeToLabel", MetricUnit.Seconds, seconds)
            for name, value in gauges.items():
                metrics.add_metric(name, MetricUnit.Count, value)
            if metrics.metric_set:  # Powertools flushes by itself at every hundredth value.
                metrics.flush_metrics()

    def result(self) -> dict[str, Any]:
        return {"results": [_result(outcome) for outcome in self._outcomes]}

    def _metrics(self) -> EphemeralMetrics:
        metrics = EphemeralMetrics(namespace=NAMESPACE)
        metrics.add_dimension("Cluster", self._settings.cluster_name or "unknown")
        return metrics


def _result(outcome: Outcome) -> dict[str, str | None]:
    return {
        "instance": outcome.instance,
        "node": outcome.node,
        "reason": outcome.reason.value,
        "message": " ".join([outcome.message, *(f"Warning: {warning}" for warning in outcome.warnings)]),
    }
