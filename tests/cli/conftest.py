import json
import time
from dataclasses import dataclass

import pytest
from typer.testing import CliRunner

from node_labeler_cli.exits import BUG
from node_labeler_cli.main import app


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        """Its standard output, with no regard to wrapping."""
        return " ".join(self.out.split())


@pytest.fixture
def cli(sandbox, monkeypatch):
    """Run the command on the sandbox's cluster. A traceback fails the test."""
    monkeypatch.setattr("node_labeler_cli.session.connect.system_clock", sandbox.clock)

    def run(*arguments, stdin="", columns=160, **variables):
        environment = {"NODE_LABELER_CLUSTER": "sandbox", "COLUMNS": str(columns), **variables}
        result = CliRunner().invoke(app, arguments, input=stdin, env=environment, catch_exceptions=False)
        assert BUG not in result.stderr, result.stderr
        return Run(result.exit_code, result.stdout, result.stderr)

    return run


@pytest.fixture
def hooks_of(sandbox):
    def hooks(group):
        found = sandbox.aws.client("autoscaling").describe_lifecycle_hooks(AutoScalingGroupName=group.name)
        return {
            h["LifecycleHookName"]: (h["HeartbeatTimeout"], h["DefaultResult"])
            for h in found["LifecycleHooks"]
        }

    return hooks


@pytest.fixture
def serving(sandbox, gpu, sweep):
    """Two labelled instances, under a stack with the default settings."""
    instances = gpu.launch_many(2)
    for instance in instances:
        instance.register()
    sweep()
    sandbox.deploy()
    return instances


@pytest.fixture
def new_tokens():
    """Keep the tokens of a test that changes an access entry apart from those of the tests around it.

    Tokens that one key signs in the same second are the same, and the API server remembers for 10 seconds
    whom a token stood for.
    """
    time.sleep(1)
    yield
    time.sleep(1)
