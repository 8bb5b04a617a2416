"""What `plan` and `doctor` say of a tag that does nothing, or too much."""

import pytest

from spellings import ROLE

SUFFIXED = "gpu-20260102030405060700000001"
TAINT = "dedicated=gpu:NoSchedule"


@pytest.fixture
def review(sandbox, cli):
    """Give the status of the tags and every message about them, on which both commands must agree."""
    function = sandbox.function("launch")
    sandbox.deploy().launch_function = lambda: function

    def run():
        plan = cli("plan", "--format", "json").json
        said = [*plan["errors"], *plan["warnings"]]
        said += [row["message"] for row in plan["results"] if row["reason"] == "InvalidTags"]
        said += [warning for row in plan["results"] for warning in row["warnings"]]
        (check,) = (
            each for each in cli("doctor", "--format", "json").json["checks"] if each["check"] == "tags"
        )
        assert sorted(said) == sorted(problem["cause"] for problem in check["problems"])
        return check["status"], said

    return run


@pytest.mark.parametrize(
    ("condition", "advice"),
    [
        ("if:pool=gpus", "The nearest is 'gpu'."),
        ("unless:pool=wbe", "The nearest is 'web'."),
        ("if:pool-name=gpus", "The nearest is 'gpu'."),
        ("if:group=webs", "The nearest is 'web'."),
        ("if:group=gpu", "write if:pool=gpu."),
    ],
)
def test_a_condition_that_names_nothing_is_a_warning_with_the_nearest(sandbox, review, condition, advice):
    sandbox.node_group(SUFFIXED)
    sandbox.group("web")
    sandbox.group("gpus", {"kubernetes.io/cluster/other": "owned"}, hooked=False)
    sandbox.tag_cluster(taints=f"{condition} {TAINT}")
    status, (warning,) = review()
    assert status == "warn"
    assert warning.startswith(f"Cluster sandbox, tag 'node-labeler:taints': {condition} names no ")
    assert advice in warning


def test_empty_groups_and_the_pools_of_lone_instances_exist(sandbox, review):
    sandbox.node_group(SUFFIXED)
    sandbox.group("web", hooked=False)
    sandbox.instance({"karpenter.sh/nodepool": "burst"}).register()
    sandbox.tag_cluster(
        {"node-labeler:taints:gpu": f"if:pool=gpu if:pool={SUFFIXED} if:pool-name={SUFFIXED} {TAINT}"},
        roles="@pool-name unless:pool=burst unless:group=web",
        approve="if:pool=gone old until:2020-01-01",
    )
    assert review() == ("ok", [])


def test_a_preview_fails_on_its_own_edit_and_gives_the_nearest(sandbox, cli):
    sandbox.group("gpu", roles="gpu")
    run = cli("plan", "--tag", f"node-labeler:taints=if:pool=gpus {TAINT}")
    assert (run.code, "The nearest is 'gpu'." in run.text) == (1, True)
    run = cli("plan", "--group", "gpu", "--tag", f"node-labeler:taints=unless:group=gpus {TAINT}")
    assert (run.code, "The nearest is 'gpu'." in run.text) == (1, True)


def test_a_pools_name_as_the_suffix_of_a_cluster_tag_with_no_condition_is_a_warning(sandbox, review):
    sandbox.node_group(SUFFIXED, {"node-labeler:roles:gpu": "gpu"})
    sandbox.tag_cluster({"node-labeler:taints:GPU": TAINT, "node-labeler:labels:cost": "team=ml"})
    status, (warning,) = review()
    assert (status, "'node-labeler:taints:GPU'" in warning, "add if:pool=gpu " in warning) == (
        "warn",
        True,
        True,
    )


@pytest.mark.parametrize("instances", [0, 1])
def test_terraforms_suffix_in_a_role_is_one_warning_even_on_an_empty_group(sandbox, review, instances):
    node_group = sandbox.node_group(SUFFIXED)
    for _ in range(instances):
        node_group.launch().register()
    sandbox.tag_cluster(roles="@pool")
    status, (warning,) = review()
    assert (status, "'node-labeler:roles'" in warning, "use @pool-name" in warning) == ("warn", True, True)


def test_terraforms_suffix_is_no_warning_where_the_tag_does_not_reach(sandbox, review):
    sandbox.node_group(SUFFIXED, roles="gpu")
    sandbox.tag_cluster(roles="@pool", labels="unless:pool=gpu pool=@pool")
    assert review() == ("ok", [])


def test_pool_name_gives_the_short_role(sandbox, cli):
    sandbox.node_group(SUFFIXED).launch().register()
    run = cli("plan", "--tag", "node-labeler:roles=@pool-name")
    assert (f"+ label {ROLE}gpu= " in run.text, "Warning" in run.text) == (True, False)


def test_each_wrong_item_is_reported_though_it_applies_to_no_machine(sandbox, review):
    wrong = "if:zone=nowhere dedicated=gpu:NoShedule"
    node_group = sandbox.node_group("ml", {"node-labeler:taints:b": wrong})
    node_group.group.tag({"node-labeler:taints:c": wrong})
    instance = node_group.launch()
    instance.register()
    # The group's tag hides the instance's old copy.
    instance.tag({"node-labeler:taints:c": wrong, "node-labeler:taints:d": wrong})
    sandbox.tag_cluster({"node-labeler:taints": wrong, "node-labeler:taints:a": wrong})
    status, errors = review()
    assert status == "fail"
    assert [error.partition(", item")[0] for error in errors] == [
        "Cluster sandbox, tag 'node-labeler:taints'",
        "Cluster sandbox, tag 'node-labeler:taints:a'",
        "Node group ml, tag 'node-labeler:taints:b'",
        f"Group {node_group.group.name}, tag 'node-labeler:taints:c'",
        f"Instance {instance.id}, tag 'node-labeler:taints:d'",
    ]
