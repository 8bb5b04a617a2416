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
from node_labeler.flow.response import BatchItemFailure, HandlerResponse
from node_labeler.flow.sweep.sweep import run_sweep
from node_labeler.flow.sweep.totals import Totals
from node_labeler.model import Launch
from node_labeler.settings import Settings
from node_labeler.timing import Deadline, system_clock


class Runtime:
    def __init__(self) -> None:
        self._settings = Settings.read(os.environ)
        self._labeler = Labeler(self._settings, Session(), system_clock)

    def launch(self, event: object, context: LambdaContext) -> dict[str, Any]:
        report, deadline = self._begin(context)
        hook_name = self._settings.hook_name
        if event == PROBE_EVENT:
            response = self._probe(report, deadline)
        elif (messages := parse_batch(event, hook_name)) is not None:
            response = self._launch([message.content for message in messages], report, deadline)
            # SQS delivers only unreadable events again. The sweep deals with any other instance that failed.
            unreadable = [message.id for message in messages if message.id and message.is_unreadable]
            response.batch_item_failures = [BatchItemFailure(message_id=key) for key in unreadable]
        else:
            response = self._launch([parse_event(event, hook_name)], report, deadline)
        return response.as_json()

    def sweep(self, context: LambdaContext) -> dict[str, Any]:
        report, deadline = self._begin(context)
        gauges: dict[str, int] = {}
        try:
            totals = run_sweep(self._labeler, deadline, report.add_from_sweep)
            gauges = totals.gauges
            self._log_totals(totals)
        finally:
            report.publish(**gauges)
        return report.response().as_json()

    def _probe(self, report: Report, deadline: Deadline) -> HandlerResponse:
        """A probe is not a launch, so it publishes no metrics."""
        report.add(run_probe(self._labeler, deadline))
        response = report.response()
        if expires := credentials_expiry(self._labeler, deadline):
            response.credentials_expire = expires
        return response

    def _launch(self, events: list[Launch | Outcome], report: Report, deadline: Deadline) -> HandlerResponse:
        launches = []
        try:
            for event in events:
                if isinstance(event, Launch):
                    launches.append(event)
                else:
                    report.add(event)
            run_launches(self._labeler, launches, deadline, report.add)
        finally:
            report.publish()
        return report.response()

    def _log_totals(self, totals: Totals) -> None:
        verb = "would lose" if self._settings.dry_run else "lost"
        for name, count in totals.losses.items():
            if count > 1:
                logger.warning(f"{count:,} serving Nodes {verb} the {name}.", count=count)
        if totals.long_gated:
            logger.warning("Nodes have been gated for over 10 minutes.", nodes=totals.long_gated[:50])
        if totals.left:
            logger.info("Some writes were left for the next sweep.", writes_left=totals.left)

    def _begin(self, context: LambdaContext) -> tuple[Report, Deadline]:
        report = Report(self._settings, self._labeler.clock, getattr(context, "aws_request_id", None))
        return report, Deadline.after(context.get_remaining_time_in_millis() / 1000).sparing(REPORT_SECONDS)
