import re
import subprocess
from datetime import timedelta

import pytest
import yaml
from typer.testing import CliRunner

from doc_examples import examples
from estate import Estate
from node_labeler_cli.assets import ROOT
from node_labeler_cli.main import app
from node_labeler_cli.sandbox import binaries

PAGE = (ROOT / "docs/guides/review.md").read_text()
(JOB,) = examples(PAGE, "job")


@pytest.mark.server
def test_actionlint_accepts_the_job():
    done = subprocess.run([binaries.find("actionlint"), "-"], input=JOB, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_jobs_command_fails_and_prints_the_comment_that_the_page_shows(sandbox, tmp_path, monkeypatch):
    world = Estate(sandbox)
    world.run_checkout()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plan.json").write_text(world.recorded("rename_role"))
    command = yaml.safe_load(JOB)["jobs"]["nodes"]["steps"][-1]["run"].partition(">>")[0]

    run = CliRunner().invoke(app, command.replace("\\", "").replace("prod", "sandbox").split()[1:])

    shown = re.search(r"(?s)<!-- test: comment -->\n````markdown\n(.*?)````\n", PAGE)[1]
    next_week = sandbox.clock().date() + timedelta(weeks=1)
    assert (run.exit_code, run.stdout) == (1, re.sub(r"until:[\d-]+", f"until:{next_week}", shown))
