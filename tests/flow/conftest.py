import json
from datetime import timedelta

import pytest

from node_labeler_cli.sandbox.errors import wait_for


@pytest.fixture
def serve(launch):
    """Launch an instance in a hooked group, and see it labelled and in service."""

    def serve(group, **parameters):
        instance = group.launch()
        instance.register()
        assert (launch(instance.event, **parameters).reason, instance.state) == ("Labeled", "InService")
        return instance

    return serve


@pytest.fixture
def until(sandbox):
    """The item that dates an approval, a week from now."""
    return f"until:{sandbox.clock().date() + timedelta(weeks=1)}"


@pytest.fixture
def watching(sandbox, cluster):
    """Invoke launch in the background, and return once it waits for the Node."""

    def start(event, function=None):
        cluster.clear_audit()
        run = (function or sandbox.function("launch")).start(event)
        wait_for(lambda: run.done() or cluster.watched_names(), "launch to watch or return")
        assert not run.done(), f"Launch did not wait: {run.result().results}"
        sandbox.wait_for_watch()
        return run

    return start


@pytest.fixture
def gauges(capsys):
    """Read the gauges that the latest sweep published."""

    def read():
        lines = [line for line in capsys.readouterr().out.splitlines() if '"SweepsCompleted"' in line]
        document = json.loads(lines[-1])
        names = [metric["Name"] for metric in document["_aws"]["CloudWatchMetrics"][0]["Metrics"]]
        return {name: document[name][0] for name in names}

    return read
