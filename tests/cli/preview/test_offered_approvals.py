"""The approve tags that `plan` offers let through what they were offered for, and nothing else."""

from datetime import timedelta

import pytest

from spellings import ROLE


@pytest.fixture
def approve(sandbox, cli):
    def run(*groups):
        """Set each tag that `plan` offers where it says, and return the offers."""
        offers = cli("plan", "--format", "json").json["approvals"]
        taggers = {"sandbox": sandbox.tag_cluster, **{group.name: group.tag for group in groups}}
        for offer in offers:
            assert len(offer["value"]) <= 256
            taggers[offer["name"]]({offer["key"]: offer["value"]})
        return offers

    return run


def test_the_offer_for_a_new_value_does_not_approve_deleting_the_taint(gpu, serving, sweep, approve):
    gpu.tag(taints="dedicated=ml:NoSchedule")
    approve(gpu)
    sweep()
    assert serving[0].node.taints == {"dedicated=ml:NoSchedule"}
    gpu.untag("node-labeler:taints")
    sweep()
    assert serving[0].node.taints == {"dedicated=ml:NoSchedule"}


def test_the_offer_for_a_role_does_not_approve_a_taint_of_the_same_name(gpu, serving, sweep, approve):
    gpu.tag({"node-labeler:taints:2": "gpu=true:NoSchedule"})
    sweep()
    gpu.untag("node-labeler:roles")
    approve(gpu)
    gpu.untag("node-labeler:taints:2")
    sweep()
    assert (serving[0].node.roles, "gpu=true:NoSchedule" in serving[0].node.taints) == (set(), True)


@pytest.mark.parametrize(
    "tags",
    [
        {"roles": "a b c=yes", "labels": "team=ml empty=", "taints": "a:NoSchedule b=1:PreferNoSchedule"},
        {"labels": "until=2020-01-01 if=a unless=b", "taints": "until:NoSchedule"},
        {f"labels:{n}": f"example.com/{'k' * 60}{n}={'v' * 63}" for n in range(4)},
        {"labels": f"{'a' * 63}.{'b' * 60}/{'k' * 60}={'v' * 63}"},
    ],
)
def test_every_kind_of_item_is_approved_by_its_offer(sandbox, cli, sweep, approve, tags):
    group = sandbox.group("web", **tags)
    instance = group.launch()
    instance.register()
    sweep()
    assert instance.node.labels
    group.untag(*group.tags)
    assert {offer["value"][:6] for offer in approve(group)} == {"until:"}
    assert cli("plan", "--fail-on", "unapproved").code == 0
    sweep()
    assert (instance.node.labels, instance.node.taints) == ({}, set())


def test_only_a_key_with_too_many_values_to_list_is_offered_bare(sandbox, sweep, approve):
    group = sandbox.group("web", roles="web", labels="box=@tag:Box")
    instances = group.launch_many(30)
    for number, instance in enumerate(instances):
        instance.tag({"Box": f"{number}".ljust(60, "x")})
        instance.register()
    sweep()
    assert len({each.node.labels["box"] for each in instances}) == 30
    group.untag(*group.tags)
    (offer,) = approve(group)
    assert offer["value"].split()[1:] == ["box", f"{ROLE}web="]
    sweep()
    assert [each.node.labels for each in instances] == [{}] * 30


def test_a_lone_instances_loss_is_offered_on_the_cluster_or_not_at_all(sandbox, cli, sweep, approve):
    lone = sandbox.instance({"node-labeler:roles": "lone"})
    lone.register()
    sweep()
    sandbox.clock.advance(minutes=3)
    lone.untag("node-labeler:roles")
    run = cli("plan", "--no-read-cluster-tags", "--format", "json")
    assert (run.json["verdict"]["safe"], run.json["approvals"]) == (False, [])

    assert [offer["source"] for offer in approve()] == ["cluster"]
    sweep()
    assert lone.node.roles == set()


def test_an_offer_keeps_what_is_approved_already_and_does_not_prolong_it(
    sandbox, gpu, serving, sweep, approve
):
    tomorrow = sandbox.clock().date() + timedelta(days=1)
    gpu.tag(approve=f"until:{tomorrow} gpu team")
    gpu.untag("node-labeler:roles", "node-labeler:taints")
    (offer,) = approve(gpu)
    assert (offer["key"], offer["value"].split()[1:]) == (
        "node-labeler:approve:2",
        ["dedicated=gpu:NoSchedule"],
    )
    sweep()
    assert (serving[0].node.roles, serving[0].node.taints) == (set(), set())


def test_the_offer_on_a_group_does_not_hide_the_one_on_the_cluster(sandbox, gpu, serving, sweep, approve):
    sandbox.tag_cluster(labels="site=lab")
    sweep()
    sandbox.untag_cluster("node-labeler:labels")
    gpu.untag("node-labeler:roles")
    assert {offer["source"] for offer in approve(gpu)} == {"cluster", "group"}
    sweep()
    assert serving[0].node.labels == {}


def test_an_edit_to_an_instance_is_not_offered_its_approval_there(review):
    assert [offer["source"] for offer in review("import_instance").json["approvals"]] == ["cluster"]


def test_an_approved_labels_old_value_is_shown_to_go_and_only_its_new_one_to_wait(cli, gpu, serving, sweep):
    gpu.tag(labels="team=a")
    sweep()
    gpu.tag(labels="team=b", taints="", approve="until:2999-01-01 team=a")
    plan = cli("plan", "--format", "json").json
    row = plan["results"][0]
    assert [(each["before"], each["after"]) for each in row["changes"]] == [("team=a", None)]
    assert {(each["before"], each["after"]) for each in row["waiting"]} == {
        (None, "team=b"),
        ("dedicated=gpu:NoSchedule", None),
    }
    assert {each["key"]: each["waiting"] for each in plan["losses"]} == {"team": 0, "dedicated": 2}
