"""The verdict, the advice and the comment, on edits that --tag and --untag make."""

import json

import pytest
from markdown_it import MarkdownIt

from estate import TAINT

ROLE = "node-role.kubernetes.io/"


@pytest.fixture
def preview(cli, estate):
    def run(*tags, group="web", output="json"):
        flags = [flag for tag in tags for flag in ("--tag", f"node-labeler:{tag}")]
        where = ["--group", group] if group else []
        return cli("plan", *where, *flags, "--fail-on", "unapproved", "--format", output)

    return run


def test_an_eviction_needs_approval(preview):
    run = preview("taints:drain=drain:NoExecute")
    assert (run.code, "evicts pods" in run.json["verdict"]["summary"]) == (1, True)
    assert preview("taints:drain=drain:NoExecute", f"approve={run.json['approvals'][0]['value']}").code == 0


def test_a_new_taint_needs_approval_only_if_it_strands_a_workload(estate, preview):
    assert preview("taints:more=more:NoSchedule").code == 0
    estate.run_checkout()
    run = preview("taints:more=more:NoSchedule")
    assert (run.code, run.json["verdict"]["summary"]) == (
        1,
        "Not safe to merge: 1 workload would be left with no Node.",
    )
    assert preview("taints:more=more:NoSchedule", f"approve={run.json['approvals'][0]['value']}").code == 0


def test_a_taint_for_every_node_needs_approval_even_with_no_brake(sandbox, preview):
    sandbox.deploy(MaxRemovals="unlimited")
    run = preview("taints:all=all:NoSchedule", group=None)
    assert (run.code, [each["source"] for each in run.json["approvals"]]) == (1, ["cluster"])


def test_an_expired_approval_approves_nothing(preview):
    assert preview("roles=frontend", "approve=web until:2020-01-01").code == 1


def test_the_fix_of_a_typo_answers_for_the_loss_that_it_lets_through(estate, preview):
    estate.web.tag(roles="frontend", taints="dedicated=web:NoShedule")
    assert (
        preview(f"taints={TAINT}")
        .json["verdict"]["summary"]
        .startswith("Not safe to merge: 2 Nodes would lose")
    )


def test_an_approve_tag_with_a_condition_is_left_as_it_is(sandbox, preview):
    sandbox.tag_cluster(approve="if:pool=batch until:2999-01-01 old")
    (offered,) = preview("roles:all=", group=None).json["approvals"]
    assert offered["key"] == "node-labeler:approve:2"
    assert preview("roles:all=", f"approve:2={offered['value']}", group=None).code == 0


def test_more_keys_than_fit_one_tag_are_offered_in_several(estate, preview):
    estate.web.tag({f"node-labeler:roles:{n}": f"{n}".ljust(60, "x") for n in range(6)})
    estate.sweep()
    edit = [f"roles:{n}=" for n in range(6)]
    offered = [
        f"{x['key'].removeprefix('node-labeler:')}={x['value']}" for x in preview(*edit).json["approvals"]
    ]
    assert (len(offered), preview(*edit, *offered).code) == (3, 0)


def test_untag_finds_a_tag_that_is_only_on_the_managed_node_group(cli, estate):
    run = cli("plan", "--group", "system", "--untag", "node-labeler:roles", "--format", "json")
    assert [(each["key"], each["nodes"]) for each in run.json["losses"]] == [(f"{ROLE}system", 1)]
    assert [(each["source"], each["name"]) for each in run.json["approvals"]] == [("nodegroup", "system")]


def test_an_edit_that_aws_would_refuse_is_refused(cli, estate):
    causes = {
        "AWS allows 128": ["k" * 129 + "=v"],
        "AWS allows 256": ["k=" + "v" * 257],
        "keeps for itself": ["aws:k=v"],
        "Auto Scaling refuses": ["k=\x01"],
        "51 tags": [f"k{n}=v" for n in range(49)],
    }
    for cause, tags in causes.items():
        run = cli("plan", "--group", "web", *(f"--tag={each}" for each in tags))
        assert (run.code, cause in run.err) == (2, True), run.err
    most = ["k" * 128 + "=" + "v" * 256, *(f"k{n}=a,b" for n in range(47))]
    assert cli("plan", "--group", "web", *(f"--tag={each}" for each in most)).code == 0


def test_a_role_whose_value_new_nodes_would_lack_is_offered_with_it(cluster, cli, estate, preview):
    for instance in estate.webs:
        cluster.label(instance.node_name, {f"{ROLE}web": "true"})
    (warning,) = cli("plan", "--format", "json").json["warnings"]
    assert "write web=true in the group tag node-labeler:roles" in warning
    assert preview("roles=web=true").json["warnings"] == []


def test_a_new_taint_waits_with_the_label_that_the_same_edit_changes(preview):
    run = preview("labels=team=ml", "taints:team=team=ml:NoSchedule")
    for row in run.json["results"]:
        assert row["changes"] == []
        assert {each["after"] for each in row["waiting"]} == {"team=ml", "team=ml:NoSchedule"}
    assert len(run.json["results"]) == 2


def test_names_and_values_stay_text_in_markdown(estate, review):
    hostile = "x\\n```\\n@octocat [a](http://a) <img src=x> | #1 ```````"
    text = (
        estate.recorded("typo")
        .replace("batch:NoShedule", hostile)
        .replace("aws_autoscaling_group.batch", hostile)
    )
    comment = review(json.loads(text), "markdown").out
    tokens = MarkdownIt("commonmark").enable("table").parse(comment)
    outside = "".join(each.content for each in tokens if each.type != "fence")
    assert "@octocat" in comment
    assert [each for each in "@[<|#" if each in outside] == []


def test_a_comment_stays_under_its_limit_and_keeps_its_verdict(estate, review):
    plan = json.loads(estate.recorded("add_role"))
    (model,) = (json.dumps(x) for x in plan["resource_changes"] if "node-labeler:roles" in x["address"])
    wrong = model.replace("web edge", "`" * 250)
    plan["resource_changes"] = [json.loads(wrong.replace(":roles", f":roles:{n}")) for n in range(1500)]
    comment = review(plan, "markdown").out
    assert comment.startswith("**Not safe to merge: 1,5")
    assert (len(comment) < 60_000, "This leaves out" in comment) == (True, True)
