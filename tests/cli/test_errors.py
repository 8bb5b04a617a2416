import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from node_labeler_cli.main import app
from node_labeler_cli.sandbox import faults
from node_labeler_cli.session.account import Account

COMMANDS = [("plan",), ("apply", "--yes"), ("enroll", "gpu", "--role", "a"), ("unenroll", "gpu"), ("doctor",)]


def error(run):
    assert (run.code, run.out) == (2, "")
    return run.err.splitlines()[-1]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_explains_why_it_could_not_run(sandbox, gpu, cli, command):
    assert "Did you mean sandbox?" in error(cli(*command, "--cluster", "sandbx"))
    assert "--cluster" in error(cli(*command, NODE_LABELER_CLUSTER=None))
    assert "--region" in error(cli(*command, AWS_REGION=None, AWS_DEFAULT_REGION=None))
    assert "nope" in error(cli(*command, "--profile", "nope"))
    assert "There is no stack nope" in error(cli(*command, "--stack", "nope"))
    assert "aws sso login" in error(cli(*command, AWS_ACCESS_KEY_ID=None, AWS_SECRET_ACCESS_KEY=None))
    sandbox.aws.intercept("*", faults.aws_error("ExpiredToken", status=403), times=1)
    assert "Renew the AWS credentials" in error(cli(*command))
    sandbox.aws.intercept("cloudformation:*", faults.aws_error("AccessDenied", status=403))
    assert "Allow cloudformation:DescribeStacks" in error(cli(*command))


@pytest.mark.parametrize("command", [("plan", "--group"), ("enroll", "--role", "a"), ("unenroll",)])
def test_a_wrong_group_gets_a_suggestion(gpu, cli, command):
    assert "Did you mean gpu?" in error(cli(*command, "gpus"))


def test_a_plan_is_never_shown_in_part(sandbox, gpu, cli):
    gpu.launch().register()
    sandbox.aws.intercept("ec2:*", faults.aws_error("UnauthorizedOperation", status=403))
    assert "Allow ec2:DescribeInstances" in error(cli("plan"))


def test_a_wrong_instance_context_or_kubeconfig_is_named(cli):
    assert "i-0123" in error(cli("plan", "--instance", "i-0123"))
    assert "context nope" in error(cli("plan", "--context", "nope"))
    assert "/no/file" in error(cli("plan", "--kubeconfig", "/no/file"))


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["plan", "--help"]])
def test_help_loads_neither_boto3_nor_kubernetes(arguments):
    script = (
        "import sys; sys.modules.update(boto3=None, botocore=None, kubernetes=None); "
        f"from node_labeler_cli.main import app; app({arguments}, prog_name='node-labeler')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, "node-labeler" in done.stdout) == (0, True)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_bug_is_reported_as_one(monkeypatch, command):
    def broken(*_):
        raise KeyError("oops")

    monkeypatch.setattr(Account, "__init__", broken)
    result = CliRunner().invoke(app, [*command, "--cluster", "sandbox"], catch_exceptions=False)
    first, second, *_, last = result.stderr.splitlines()
    assert (result.exit_code, result.stdout) == (2, "")
    assert first.startswith("Error: This is a bug in node-labeler.")
    assert (second, last) == ("Traceback (most recent call last):", "KeyError: 'oops'")


def test_every_flag_that_takes_one_value_refuses_a_second():
    refused = set()
    for name, command in typer.main.get_command(app).commands.items():
        for flag in command.params:
            if flag.param_type_name != "option" or flag.multiple or flag.is_flag:
                continue
            # Should the second value be taken, --help keeps the command from running.
            result = CliRunner().invoke(app, [name, flag.opts[0], "a", f"{flag.opts[0]}=b", "--help"])
            assert (result.exit_code, f"{flag.opts[0]} takes one value" in result.stderr) == (2, True)
            refused.add(f"{name} {flag.opts[0]}")
    assert {"plan --fail-on", "install --cluster", "check --format"} <= refused


def test_a_switch_and_a_repeatable_flag_may_be_repeated():
    repeated = ["--all", "--all", "--group", "a", "--group", "b"]
    assert CliRunner().invoke(app, ["plan", *repeated, "--help"]).exit_code == 0


def test_plan_exits_with_2_if_it_runs_out_of_memory(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(Account, "__init__", exhausted)
    result = CliRunner().invoke(app, ["plan", "--cluster", "sandbox"], catch_exceptions=False)
    assert (result.exit_code, "ran out of memory" in result.stderr) == (2, True)


def test_plan_exits_with_2_if_it_cannot_import_what_it_needs():
    script = "import sys; sys.modules['boto3'] = None; from node_labeler_cli.main import app; app(['plan'])"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, "boto3" in done.stderr) == (2, True)
