"""What a Lambda process sets up once and keeps between invocations."""

import os
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext
from boto3 import Session

from node_labeler.decide.decision import Outcome
from node_labeler.flow.budget import REPORT_SECONDS
from node_labeler.flow.labeler import Labeler
from node_labeler.flow.launch.events import PROBE_EVENT, parse_batch, parse_event
from node_labeler.flow.launch.launch import run_launches
from node_labeler.flow.probe import credentials_expiry, run_probe
from node_labeler.flow.report import Report, logger
from node_labeler.flow.sweep.sweep import run_sweep
from node_labeler.model import Launch
from node_labeler.reasons import Reason
from node_labeler.settings import Settings
from node_labeler.timing import Deadline, system_clock


class Runtime:
    def __init__(self) -> None:
        self._settings = Settings.read(os.environ)
        self._labeler = Labeler(self._settings, Session(), system_clock)

    def launch(self, event: object, context: LambdaContext) -> dict[str, Any]:
        report, deadline = self._begin(context)
        if event == PROBE_EVENT:
            report.add(run_probe(self._labeler, deadline))
            # A probe is not a launch, so it publishes no metrics.
            return report.result() | credentials_expiry(self._labeler, deadline)
        messages = parse_batch(event, self._settings.hook_name)
        if messages is None:
            return self._launch([parse_event(event, self._settings.hook_name)], report, deadline)
        # SQS delivers only unreadable events again. The sweep deals with any other instance that failed.
        failures = [
            {"itemIdentifier": key}
            for key, parsed in messages
            if key and isinstance(parsed, Outcome) and parsed.reason is Reason.INVALID_EVENT
        ]
        return self._launch([parsed for _, parsed in messages], report, deadline) | {
            "batchItemFailures": failures
        }

    def sweep(self, context: LambdaContext) -> dict[str, Any]:
        report, deadline = self._begin(context)
        gauges: dict[str, int | None] = {}
        try:
            totals = run_sweep(self._labeler, deadline, report.add_from_sweep)
            gauges = {
                "SweepsCompleted": int(totals.completed),
                "HeldInstances": totals.held,
                "LongGatedNodes": None if totals.long_gated is None else len(totals.long_gated),
                "BlockedNodes": totals.blocked,
            }
            for name, count in totals.losses.items():
                if count > 1:
                    verb = "would lose" if self._settings.dry_run else "lost"
                    logger.warning(f"{count:,} serving Nodes {verb} the {name}.", count=count)
            if totals.long_gated:
                logger.warning("Nodes have been gated for over 10 minutes.", nodes=totals.long_gated[:50])
            if totals.left:
                logger.info("Some writes were left for the next sweep.", writes_left=totals.left)
        finally:
            report.publish(**{name: value for name, value in gauges.items() if value is not None})
        return report.result()

    def _launch(self, parsed: list[Launch | Outcome], report: Report, deadline: Deadline) -> dict[str, Any]:
        launches = [each for each in parsed if isinstance(each, Launch)]
        try:
            for each in parsed:
                if isinstance(each, Outcome):
                    report.add(each)
            run_launches(self._labeler, launches, deadline, report.add)
        finally:
            report.publish()
        return report.result()

    def _begin(self, context: LambdaContext) -> tuple[Report, Deadline]:
        report = Report(self._settings, self._labeler.clock, getattr(context, "aws_request_id", None))
        return report, Deadline.after(context.get_remaining_time_in_millis() / 1000).sparing(REPORT_SECONDS)
