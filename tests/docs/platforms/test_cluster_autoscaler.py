import pytest

from platform_pages import Page

PAGE = Page("cluster-autoscaler")
ROLE = {"node-role.kubernetes.io/ci": "true"}


@pytest.fixture
def ci(sandbox):
    group = sandbox.group("ci", PAGE.tags, hooked=False)
    PAGE.hook(group)
    return group


def test_the_first_node_of_an_empty_group_is_what_the_template_tags_describe(ci, launch):
    instance = ci.launch()
    instance.register(gated=True)

    response = launch(instance.event)

    assert (response.reason, instance.state) == ("Labeled", "InService")
    assert instance.node.labels == ROLE | {"team": "build"}
    assert instance.node.taints == {"dedicated=ci:NoSchedule"}
    assert "Warning" not in response.message


def test_roles_mode_takes_only_the_roles(ci, launch):
    ci.tag(autoscaler_tags="roles")
    instance = ci.launch()
    instance.register()
    launch(instance.event)
    assert (instance.node.labels, instance.node.taints) == (ROLE, set())


def test_template_tags_do_nothing_until_the_group_opts_in_and_then_reach_running_nodes(ci, launch, sweep):
    ci.untag("node-labeler:autoscaler-tags")
    instance = ci.launch()
    instance.register()
    assert (launch(instance.event).reason, instance.node.labels) == ("NoTags", {})

    ci.tag(PAGE.tags)
    assert sweep().reasons == {instance.id: "Labeled"}
    assert (instance.node.roles, instance.node.taints) == ({"ci"}, {"dedicated=ci:NoSchedule"})


def test_one_tag_on_the_cluster_opts_the_group_in(sandbox, ci, sweep):
    ci.untag("node-labeler:autoscaler-tags")
    sandbox.tag_cluster(autoscaler_tags="all")
    instance = ci.launch()
    instance.register()
    sweep()
    assert (instance.node.roles, instance.node.taints) == ({"ci"}, {"dedicated=ci:NoSchedule"})
