"""A deadline bounds a whole call, even one whose reply never pauses for long enough to time out."""

import threading
from dataclasses import replace

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.functions import SCHEDULED

CALLS = {"list nodes": "ClusterUnreachable", "patch nodes": "ClusterUnreachable", "ec2:Describe*": "AwsError"}


@pytest.mark.parametrize(("name", "seconds"), [("sweep", 9), ("launch", 5)])
@pytest.mark.parametrize("call", CALLS)
def test_a_function_reports_without_waiting_for_the_end_of_a_trickling_reply(
    sandbox, gpu, capsys, name, seconds, call
):
    instance = gpu.launch()
    instance.register()
    delivered = threading.Event()

    def note_the_end(_, forward):
        reply = forward()

        def body():
            yield from reply.body
            delivered.set()

        return replace(reply, body=body())

    boundary = sandbox.aws if ":" in call else sandbox.proxy()
    for fault in (note_the_end, faults.trickle(2048), faults.edit_reply(lambda text: text + " " * 200_000)):
        boundary.intercept(call, fault)
    response = sandbox.function(name)(instance.event if name == "launch" else SCHEDULED, seconds=seconds)

    assert boundary.count(call) > 0
    assert not delivered.is_set()
    assert (response.reasons[instance.id], instance.state) == (CALLS[call], "Pending:Wait")
    assert sandbox.aws.count("autoscaling:RecordLifecycleActionHeartbeat") == (name == "sweep")
    assert '"Outcomes"' in capsys.readouterr().out
