"""Start a trial with `enroll`, and leave it with `unenroll`."""

import shlex

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.account import HOOK
from spellings import CA

OWN = {f"{CA}label/team": "ml", f"{CA}taint/dedicated": "web:NoSchedule", f"{CA}label/tier": "old value"}
ASK = ("--role", "web", "--label", "team=ml", "--label", "tier=1", "--taint", "dedicated=web:NoSchedule")


@pytest.fixture
def web(sandbox):
    sandbox.deploy()
    return sandbox.group("web", hooked=False)


@pytest.fixture
def serving(web, sweep):
    web.tag(roles="old")
    instances = [web.launch(), web.launch()]
    for instance in instances:
        instance.register()
    sweep()
    return instances


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setattr("node_labeler_cli.groups.confirm.can_ask", lambda: True)


@pytest.mark.parametrize("printed", [False, True])
def test_the_groups_own_autoscaler_tags_end_as_they_began(sandbox, cli, shell, web, printed):
    def tags():
        reply = sandbox.aws.client("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=["web"])
        return {t["Key"]: (t["Value"], t["PropagateAtLaunch"]) for t in reply["AutoScalingGroups"][0]["Tags"]}

    web.tag(OWN, propagate=True)
    before = tags()
    assert cli("enroll", "web", *ASK, "--apply").code == 0
    assert web.tags[f"{CA}label/tier"] == "1"
    if printed:
        shell(cli("unenroll", "web").out)
    else:
        cli("unenroll", "web", "--apply")
    assert tags() == before


def test_the_command_that_unenroll_prints_finishes_a_trial(sandbox, cli, sweep, hooks_of):
    sandbox.deploy()
    web = sandbox.group("web", OWN, hooked=False)
    instances = [web.launch(), web.launch()]
    for instance in instances:
        instance.register(labels={"team": "ml"}, taints=["dedicated=web:NoSchedule"])

    def state():
        nodes = [each.node for each in instances]
        return web.tags, [
            (n.labels, n.markers, n.taints, n.raw["metadata"].get("annotations")) for n in nodes
        ]

    before = state()
    cli("enroll", "web", *ASK, "--no-hook", "--apply")
    assert hooks_of(web) == {}
    sweep()
    finish = shlex.split(cli("unenroll", "web", "--apply").out.splitlines()[-1])
    sweep()
    assert [each.node.roles for each in instances] == [{"web"}, {"web"}]
    assert cli(*finish[1:], stdin="y\n").code == 0
    assert state() == before


def test_a_group_with_no_sign_of_the_cluster_gets_abandon_only_when_asked(sandbox, cli, hooks_of):
    sandbox.deploy()
    jenkins = sandbox.group("jenkins", hooked=False)
    jenkins.launch()
    assert "ABANDON" not in cli("enroll", "jenkins", "--role", "ci").out
    run = cli("enroll", "jenkins", "--role", "ci", "--apply")
    assert (hooks_of(jenkins), "no sign of sandbox" in run.err) == ({HOOK: (900, "CONTINUE")}, True)
    cli("enroll", "jenkins", "--default-result", "ABANDON", "--apply")
    assert hooks_of(jenkins) == {HOOK: (900, "ABANDON")}


def test_a_tag_or_a_node_is_a_sign_but_a_node_that_only_claims_the_instance_is_not(sandbox, cli, web):
    web.launch().register()
    sandbox.group("tagged", {"k8s.io/cluster-autoscaler/sandbox": "owned"}, hooked=False)
    sandbox.group("claimed", hooked=False).launch().register("another-machine")
    run = cli("enroll", "web", "tagged", "claimed", "web", "--role", "a", "--format", "json")
    doubted = [(each["group"], "no sign of" in " ".join(each["warnings"])) for each in run.json["results"]]
    assert doubted == [("web", False), ("tagged", False), ("claimed", True)]


def test_one_groups_json_keeps_its_shape(cli, web):
    run = cli("enroll", "web", "--role", "a", "--format", "json", "--apply", "--no-autoscaler-tags")
    assert list(run.json) == ["group", "tags", "remove", "hook", "warnings"]
    assert run.json["tags"] == web.tags == {"node-labeler:roles": "a"}


def test_every_group_is_checked_before_any_is_written(sandbox, cli, web, hooks_of):
    sandbox.group("full", {f"tag-{n}": "" for n in range(49)}, hooked=False)
    sandbox.group("wrong", hooked=False, taints="no-effect")
    for rest in (["full"], ["wrong"], ["missing"], ["--no-hook", "--default-result", "ABANDON"]):
        run = cli("enroll", "web", *rest, "--role", "a", "--apply")
        assert (run.code, rest[0] in run.err, web.tags, hooks_of(web)) == (2, True, {}, {})


def test_a_refused_write_says_which_groups_were_enrolled(sandbox, cli, web):
    api = sandbox.group("api", hooked=False)
    denied = faults.aws_error("AccessDenied")
    sandbox.aws.intercept(
        "autoscaling:PutLifecycleHook", lambda call, forward: denied(call, forward) if api.tags else forward()
    )
    run = cli("enroll", "web", "api", "--role", "a", "--apply")
    assert (run.code, web.tags["node-labeler:roles"], api.tags) == (2, "a", {})
    assert "Enrolled: web. Not enrolled: api." in run.err


def test_a_script_is_told_of_a_loss_and_not_asked(cli, web, serving):
    run = cli("enroll", "web", "--role", "new", "--apply")
    assert (run.code, web.tags["node-labeler:roles"], "[y/N]" in run.err) == (0, "new", False)
    assert all(told in run.err for told in ("2 Nodes", "node-role.kubernetes.io/old"))


def test_a_terminal_is_asked_only_before_a_loss(cli, web, serving, terminal):
    web.hook()
    assert cli("enroll", "web", "--role", "old", "--role", "new", "--apply").code == 0
    before = web.tags
    assert (cli("enroll", "web", "--role", "new", "--apply", stdin="n\n").code, web.tags) == (1, before)
    assert cli("enroll", "web", "--role", "new", "--apply", stdin="y\n").code == 0
    assert web.tags["node-labeler:roles"] == "new"
    assert cli("enroll", "web", "--role", "newer", "--apply", "--yes").code == 0


def test_tags_that_change_while_the_question_stands_are_not_overwritten(cli, web, serving, monkeypatch):
    monkeypatch.setattr("node_labeler_cli.groups.confirm.can_ask", lambda: not web.tag(roles="theirs"))
    run = cli("enroll", "web", "--role", "new", "--apply", stdin="y\n")
    assert (run.code, web.tags) == (2, {"node-labeler:roles": "theirs"})


def test_a_cluster_that_cannot_be_read_is_only_a_warning(sandbox, cli, web, hooks_of):
    web.launch().register()
    sandbox.proxy().intercept("list nodes", faults.kube_status(403))
    run = cli("enroll", "web", "--role", "a", "--apply")
    assert (run.code, web.tags["node-labeler:roles"], hooks_of(web)) == (0, "a", {HOOK: (900, "CONTINUE")})
    assert "losses were not counted" in run.err


@pytest.mark.parametrize("roles", [["--role", "new"], ["--role", "old", "--role", "new"]])
def test_a_trial_gets_no_hook_without_a_question_that_names_it(cli, web, serving, terminal, hooks_of, roles):
    run = cli("enroll", "web", *roles, "--apply", stdin="n\n")
    assert (run.code, hooks_of(web)) == (1, {})
    assert all(told in run.err for told in ("This adds the hook", "add a hook (CONTINUE) to web? [y/N]"))
    run = cli("enroll", "web", *roles, "--no-hook", "--apply", stdin="y\n")
    assert (run.code, hooks_of(web), "hook" in run.err, "no hook" in run.out) == (0, {}, False, True)


def test_no_hook_reports_the_hook_that_stays(cli, web):
    web.hook()
    out = cli("enroll", "web", "--role", "a", "--no-hook", "--apply").out
    assert (HOOK in out, "no hook" in out) == (True, False)


def test_the_command_that_enroll_prints_finishes_a_loss(sandbox, cli, sweep):
    sandbox.deploy()
    web = sandbox.group("web", hooked=False)
    instances = [web.launch(), web.launch()]
    for instance in instances:
        instance.register()
    assert "node-labeler apply" not in cli("enroll", "web", "--role", "old", "--no-hook", "--apply").out
    sweep()
    finish = shlex.split(cli("enroll", "web", "--role", "@pool", "--no-hook", "--apply").out.splitlines()[-1])
    assert cli(*finish[1:], stdin="y\n").code == 0
    assert [each.node.roles for each in instances] == [{"web"}, {"web"}]


def test_both_commands_point_to_a_managed_node_groups_own_tags(sandbox, cli):
    sandbox.deploy()
    sandbox.node_group("batch", facts="group")
    assert "to its own tags" in cli("enroll", "batch", "--role", "a").err
    assert "node-labeler:facts" in cli("unenroll", "batch").err
