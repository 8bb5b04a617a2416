"""Say what happened: a log line for each outcome, and embedded metrics."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from node_labeler.decide.decision import Outcome
from node_labeler.decide.identity import without_names
from node_labeler.flow.response import HandlerResponse
from node_labeler.own_keys import markers_on
from node_labeler.reasons import Bug, HookState, Reason
from node_labeler.settings import Settings
from node_labeler.timing import Clock

NAMESPACE = "NodeLabeler"
JUST_JOINED = timedelta(minutes=15)
"""TimeToLabel leaves out an older Node with no waiting hook.

Such a Node is being enrolled late, so its age says nothing about the labeler's speed.
"""
FEW_INSTANCES = 5

logger = Logger(service="node-labeler")


class Report:
    """The report of one invocation.

    Metrics have no dimension for group or instance, since each value is billed.
    """

    def __init__(self, settings: Settings, clock: Clock, request_id: str | None) -> None:
        self._settings = settings
        self._clock = clock
        self._request_id = request_id
        self._outcomes: list[Outcome] = []
        self._seconds_to_label: list[float] = []
        self._repeats: defaultdict[object, list[Outcome]] = defaultdict(list)

    def add(self, outcome: Outcome) -> None:
        """Keep the outcome, and log it now."""
        self._keep(outcome)
        self._log([outcome])

    def add_from_sweep(self, outcome: Outcome) -> None:
        """Keep an outcome of a sweep.

        A write is logged now. Any other outcome may repeat on thousands of Nodes, so `publish` logs one line
        for all that have the same cause.
        """
        if (outcome.plans and not self._settings.dry_run) or outcome.hook is HookState.CONTINUED:
            self.add(outcome)
        else:
            self._keep(outcome)
            self._repeats[cause_of(outcome), outcome.hook].append(outcome)

    def publish(self, **gauges: int) -> None:
        while self._repeats:
            self._log(self._repeats.pop(next(iter(self._repeats))))
        for reason, count in Counter(outcome.reason for outcome in self._outcomes).items():
            metrics = self._metrics()
            metrics.add_dimension("Reason", reason.value)
            metrics.add_metric("Outcomes", MetricUnit.Count, count)
            metrics.flush_metrics()
        metrics = self._metrics()
        for seconds in self._seconds_to_label:
            metrics.add_metric("TimeToLabel", MetricUnit.Seconds, seconds)
        for name, value in gauges.items():
            metrics.add_metric(name, MetricUnit.Count, value)
        if metrics.metric_set:  # There may be none, or Powertools has flushed at a hundredth value.
            metrics.flush_metrics()

    def response(self) -> HandlerResponse:
        return HandlerResponse.of(self._outcomes)

    def _keep(self, outcome: Outcome) -> None:
        if isinstance(outcome.failure, Bug):
            return  # The invocation is about to fail, which the errors alarm reports.
        self._outcomes.append(outcome)
        if outcome.reason is not Reason.LABELED or self._settings.dry_run:
            return
        for plan in outcome.plans:
            age = self._clock() - plan.node.created
            if not markers_on(plan.node) and (outcome.hook or age < JUST_JOINED):
                self._seconds_to_label.append(max(0, age.total_seconds()))

    def _log(self, same: Sequence[Outcome]) -> None:
        """Log one line for outcomes that have one cause. Its other fields describe the first of them."""
        first = same[0]
        fields: dict[str, object] = {
            "cluster": self._settings.cluster_name,
            "reason": first.reason.value,
            "instance": first.instance,
            "group": first.group,
            "node": first.node,
            "hook": first.hook,
            "warnings": list(first.warnings) or None,
            "dry_run": self._settings.dry_run or None,
            "request_id": self._request_id,
        }
        if len(same) > 1:
            fields["count"] = len(same)
            fields["instances"] = [each.instance for each in same if each.instance][:FEW_INSTANCES]

        if isinstance(first.failure, Bug):
            logger.error(first.message, extra=fields | {"reason": None})
        elif first.reason.is_fault or first.warnings:
            logger.warning(first.message, extra=fields)
        else:
            logger.info(first.message, extra=fields)

    def _metrics(self) -> EphemeralMetrics:
        metrics = EphemeralMetrics(namespace=NAMESPACE)
        metrics.add_dimension("Cluster", self._settings.cluster_name or "unknown")
        return metrics


def cause_of(outcome: Outcome) -> tuple[str, ...]:
    """Return the outcome's reason and messages, without the names of its own instance and Node."""
    texts = (outcome.message, *outcome.warnings)
    unnamed = (text.replace(outcome.node, "") if outcome.node else text for text in texts)
    return outcome.reason, *map(without_names, unnamed)
