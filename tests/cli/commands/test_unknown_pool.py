"""An instance that is in no pool gets no role from a tag that needs one, and the commands say so."""

import pytest
from typer.testing import CliRunner

from node_labeler_cli.main import app
from node_labeler_cli.sandbox.account import CLUSTER


def output_of(command):
    run = CliRunner().invoke(app, [command, "--cluster", CLUSTER], catch_exceptions=False)
    return " ".join(run.output.split())


@pytest.mark.parametrize("roles", ["@pool-name", "worker unless:pool=burst"])
def test_plan_and_doctor_warn_of_an_instance_whose_pool_is_not_known(sandbox, roles):
    sandbox.deploy()
    sandbox.tag_cluster(roles=roles)
    lone = sandbox.instance({"Name": "lone"})
    lone.register()
    warning = f"{lone.id} gets no role from tag 'node-labeler:roles', because its pool is not known"
    assert warning in output_of("plan")
    assert warning in output_of("doctor")


@pytest.mark.parametrize("command", ["plan", "doctor"])
def test_many_such_instances_give_one_warning(sandbox, command):
    sandbox.deploy()
    sandbox.tag_cluster(roles="@pool-name")
    for _ in range(2):
        sandbox.instance({"Name": "lone"}).register()
    assert output_of(command).count("pool is not known") == 1


def test_an_instance_that_has_a_role_or_a_pool_is_not_warned_of(sandbox):
    sandbox.tag_cluster(roles="@pool-name unless:pool=burst")
    sandbox.instance({"node-labeler:roles:own": "bastion"}).register()
    sandbox.instance({"karpenter.sh/nodepool": "burst"}).register()
    said = output_of("plan")
    assert "bastion" in said
    assert "pool is not known" not in said
