"""Say what happened: a log line for each outcome, embedded metrics, and the handler's result."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from node_labeler.decide.decision import Outcome
from node_labeler.decide.identity import without_names
from node_labeler.flow.sweep.schedule import in_turns
from node_labeler.own_keys import markers_on
from node_labeler.reasons import HookState, Reason
from node_labeler.settings import Settings
from node_labeler.timing import Clock

NAMESPACE = "NodeLabeler"
JUST_JOINED = timedelta(minutes=15)
"""TimeToLabel leaves out an older Node with no waiting hook.

Such a Node is being enrolled late, so its age says nothing about the labeler's speed.
"""
MOST_RESULTS = 1000
MOST_CHARACTERS = 3_000_000
"""The results' messages share this much room, since Lambda refuses a reply of over 6 MB."""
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

    def result(self) -> dict[str, Any]:
        outcomes = self._outcomes
        if len(outcomes) > MOST_RESULTS:
            outcomes = _faults_first(outcomes)[:MOST_RESULTS]
        room = MOST_CHARACTERS // max(len(outcomes), 1)
        return {
            "results": [_result(outcome, room) for outcome in outcomes],
            "truncated": len(self._outcomes) - len(outcomes),
        }

    def _keep(self, outcome: Outcome) -> None:
        self._outcomes.append(outcome)
        if outcome.reason is Reason.LABELED and not self._settings.dry_run:
            ages = [self._clock() - plan.node.created for plan in outcome.plans if not markers_on(plan.node)]
            self._seconds_to_label += [
                max(0, age.total_seconds()) for age in ages if outcome.hook or age < JUST_JOINED
            ]

    def _log(self, same: Sequence[Outcome]) -> None:
        """Log one line for outcomes that have one cause. Its other fields describe the first of them."""
        first, repeated = same[0], len(same) > 1
        log = logger.warning if _is_fault(first) or first.warnings else logger.info
        fields = {
            "cluster": self._settings.cluster_name,
            "reason": first.reason.value,
            "instance": first.instance,
            "group": first.group,
            "node": first.node,
            "hook": first.hook,
            "count": len(same) if repeated else None,
            "instances": [each.instance for each in same if each.instance][:FEW_INSTANCES]
            if repeated
            else None,
            "warnings": list(first.warnings) or None,
            "dry_run": self._settings.dry_run or None,
            "request_id": self._request_id,
        }
        log(first.message, extra=fields)

    def _metrics(self) -> EphemeralMetrics:
        metrics = EphemeralMetrics(namespace=NAMESPACE)
        metrics.add_dimension("Cluster", self._settings.cluster_name or "unknown")
        return metrics


def cause_of(outcome: Outcome) -> tuple[str, ...]:
    """Return the outcome's reason and messages, without the names of its own instance and Node."""
    texts = (outcome.message, *outcome.warnings)
    unnamed = (text.replace(outcome.node, "") if outcome.node else text for text in texts)
    return outcome.reason, *map(without_names, unnamed)


def _is_fault(outcome: Outcome) -> bool:
    return not outcome.reason.continues and outcome.reason not in {Reason.IGNORED, Reason.INSTANCE_GONE}


def _faults_first(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Sort the faults first.

    One outcome is taken from each cause in turn, so that a cause which repeats a thousand times does not hide
    the others.
    """
    by_turn = in_turns(outcomes, lambda outcome: (outcome.reason, outcome.group))
    return sorted(by_turn, key=lambda outcome: not _is_fault(outcome))


def _result(outcome: Outcome, room: int) -> dict[str, str | None]:
    message = " ".join([outcome.message, *(f"Warning: {warning}" for warning in outcome.warnings)])
    return {
        "instance": outcome.instance,
        "node": outcome.node,
        "reason": outcome.reason.value,
        "message": message if len(message) <= room else f"{message[:room]}...",
    }
