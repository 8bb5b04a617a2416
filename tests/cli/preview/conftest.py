import json

import pytest

from estate import PASSWORD, Estate


@pytest.fixture
def estate(sandbox):
    return Estate(sandbox)


@pytest.fixture
def review(cli, estate):
    """Review a plan that Terraform wrote, given by its name or as an object. No secret may be printed."""

    def run(plan, output="json", fail_on="unapproved"):
        text = estate.recorded(plan) if isinstance(plan, str) else json.dumps(plan)
        done = cli("plan", "--terraform-plan", "-", "--fail-on", fail_on, "--format", output, stdin=text)
        assert PASSWORD not in done.out + done.err
        return done

    return run
