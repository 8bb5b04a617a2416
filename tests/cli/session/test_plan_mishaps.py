"""What goes wrong between Terraform and the review. None of it may exit 1, which means "not safe"."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from estate import PLANS
from handwritten_plans import change, group_tag, plan
from node_labeler_cli.main import app

PLAN = (PLANS / "add_role.json").read_text()
COMMAND = Path(sys.executable).with_name("node-labeler")

# A plan that is read by mistake must meet the sandbox, and no real account.
pytestmark = pytest.mark.usefixtures("sandbox")


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


NO_PLANS = {
    "setup-terraform": (f"[command]/bin/terraform-bin show -json tfplan\n{PLAN}::debug::exit 0\n", "wrapper"),
    "terragrunt": (f"12:00:01.123 STDOUT terraform: {PLAN}", "wrapper"),
    "noise after it": (f"{PLAN}Error: the next unit failed\n", "other text beside the plan, on line 2"),
    "stream": ('{"@level":"info","type":"version"}\n{"@level":"info"}\n', "terraform plan -json"),
    "binary": (b"PK\x03\x04\x14\x00\xff", "is a binary plan"),
    "state": ('{"version":4,"resources":[]}', "is Terraform's state"),
    "shown state": ('{"format_version":"1.0","values":{}}', "is Terraform's state"),
    "second plan cut": (PLAN + PLAN[:500], "cut short or damaged, from line 2"),
    "nested": (
        PLAN.replace('"after_unknown":{', f'"after_unknown":{{"x":{nested(2000)},'),
        "nested too deeply",
    ),
}


@pytest.mark.parametrize(("content", "cause"), NO_PLANS.values(), ids=NO_PLANS)
def test_a_file_that_is_no_plan_is_named_for_what_it_is(content, cause):
    if cause == "nested too deeply":
        content = content.replace('"after":{', f'"after":{{"x":{nested(2000)},')
    run = CliRunner().invoke(app, ["plan", "--terraform-plan", "-"], input=content, catch_exceptions=False)
    assert (run.exit_code, run.stdout, cause in run.stderr, "Traceback" in run.stderr) == (2, "", True, False)


def test_a_plan_that_does_not_fit_in_memory_exits_2(tmp_path):
    (tmp_path / "plan.json").write_text('{"format_version":"1.2","a":[' + "{}," * 10_000_000 + "{}]}")
    limited = ["sh", "-c", 'ulimit -v 500000; exec "$@"', "sh", COMMAND]
    done = subprocess.run(
        [*limited, "plan", "--terraform-plan", tmp_path / "plan.json"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, "does not fit in memory" in done.stderr) == (2, True), done.stderr


def test_an_option_that_takes_one_value_refuses_a_second():
    run = CliRunner().invoke(
        app, ["plan", "--terraform-plan", "-", "--cluster", "a", "--cluster=b"], input=""
    )
    assert (run.exit_code, "--cluster takes one value" in run.stderr) == (2, True)


@pytest.fixture
def command(sandbox, tmp_path):
    """The real command, on a harmless plan with a Japanese address."""
    sandbox.deploy()
    sandbox.group("web", roles="web")
    tag = group_tag("web", "node-labeler:labels", "a=b")
    (tmp_path / "plan.json").write_text(
        json.dumps(plan(change('aws_autoscaling_group_tag.a["本番"]', None, tag)))
    )
    flags = ["--cluster", "sandbox", "--fail-on", "unapproved", "--terraform-plan", tmp_path / "plan.json"]
    return [COMMAND, "plan", *flags]


@pytest.mark.parametrize("output", ["markdown", "text"])
def test_an_address_that_stdout_cannot_spell_still_gets_a_review(command, output):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*command, "--format", output], env=environment, capture_output=True, check=False)
    assert (done.returncode, rb"\u672c\u756a" in done.stdout) == (0, True), done.stderr


def test_a_review_that_nobody_reads_exits_2(command):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as stdout:
        done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, b"Traceback" in done.stderr) == (2, False), done.stderr
