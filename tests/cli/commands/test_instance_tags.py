"""A serving Node's own instance may be tagged by the node, so only a person can vouch for its tags."""

import pytest

from spellings import ROLE

TRUST = "--trust-instance-tags"
PAYMENTS = {"node-labeler:roles:x": "payments"}


@pytest.fixture
def retagged(sandbox, serving):
    sandbox.clock.advance(minutes=3)
    serving[0].tag(PAYMENTS)
    return serving[0]


def row_of(run, instance):
    return next(row for row in run.json["results"] if row["instance"] == instance.id)


def afters(changes):
    return [each["after"] for each in changes]


def test_plan_shows_the_role_that_waits_and_with_the_flag_shows_it_given(cli, retagged):
    run = cli("plan", "--format", "json")
    row = row_of(run, retagged)
    assert (run.code, row["reason"]) == (1, "NeedsApproval")
    assert (row["changes"], afters(row["waiting"])) == ([], [f"{ROLE}payments="])
    assert f"with {TRUST} + label {ROLE}payments= instance tag node-labeler:roles:x" in cli("plan").text

    row = row_of(cli("plan", TRUST, "--format", "json"), retagged)
    assert (afters(row["changes"]), row["waiting"]) == ([f"{ROLE}payments="], [])
    assert retagged.node.roles == {"gpu"}


@pytest.mark.parametrize("limit", ["0", "unlimited"])
def test_a_plain_apply_gives_everything_but_that_role(sandbox, cli, gpu, retagged, limit):
    sandbox.deploy(MaxRemovals=limit)
    gpu.tag(roles="batch")
    run = cli("apply", "--yes")
    assert (run.code, retagged.node.roles) == (1, {"batch"})
    assert (TRUST in run.text, "more than was shown" in run.text) == (True, False)


@pytest.mark.parametrize("answer", [["--yes"], []])
def test_apply_with_the_flag_gives_the_role_and_a_sweep_keeps_it(cli, retagged, sweep, answer):
    assert (cli("apply", "--yes").code, retagged.node.roles) == (1, {"gpu"})
    assert (cli("apply", TRUST, *answer, stdin="y\n").code, retagged.node.roles) == (0, {"gpu", "payments"})
    sweep()
    assert (cli("plan").code, retagged.node.roles) == (0, {"gpu", "payments"})


def test_apply_with_the_flag_gives_no_role_that_it_did_not_show(cli, retagged, monkeypatch):
    def agrees():
        retagged.tag({"node-labeler:roles:y": "vault"})
        return True

    monkeypatch.setattr("node_labeler_cli.commands.apply._agrees", agrees)
    assert (cli("apply", TRUST).code, retagged.node.roles) == (2, {"gpu"})


def test_the_flag_is_refused_by_a_stack_that_reads_no_instance_tags(sandbox, cli, retagged):
    sandbox.deploy(TrustInstanceTags="false")
    run = cli("apply", "--yes", TRUST)
    assert (run.code, "TrustInstanceTags" in run.err, retagged.node.roles) == (2, True, {"gpu"})


def test_what_a_detached_instance_loses_waits_and_apply_writes_it(sandbox, cli, gpu, serving, sweep):
    detached = serving[0]
    sandbox.clock.advance(minutes=3)
    detached.detach()
    gpu.tag(roles="")
    sweep()
    assert detached.node.roles == {"gpu"}

    row = row_of(cli("plan", "--format", "json"), detached)
    assert (row["reason"], f"{ROLE}gpu=" in [each["before"] for each in row["waiting"]]) == (
        "NeedsApproval",
        True,
    )
    assert (cli("apply", "--yes", "--instance", detached.id).code, detached.node.roles) == (0, set())


def test_a_revoked_role_goes_though_each_instance_has_a_copy_and_plan_names_it(sandbox, cli, sweep):
    sandbox.deploy()
    web = sandbox.group("web")
    web.tag(roles="payments", propagate=True)
    instances = web.launch_many(2)
    for instance in instances:
        instance.register()
    sweep()
    sandbox.clock.advance(minutes=3)
    web.untag("node-labeler:roles")
    web.tag(approve="until:2999-01-01 payments")

    assert f"- label {ROLE}payments=" in cli("plan").text
    sweep()
    assert [each.node.roles for each in instances] == [set(), set()]
    told = cli("plan").text
    assert f"{ROLE}payments= (instance tag node-labeler:roles)" in told
    assert "a copy that the group propagated" in told
