"""The cluster's tags and managed node groups, through the handlers."""

from spellings import ROLE

ON = {"ReadClusterTags": "true"}
TAINT = "dedicated=gpu:NoSchedule"


def test_tags_that_the_aws_cli_puts_on_a_node_group_replace_the_clusters_until_they_go(sandbox, shell, sweep):
    sandbox.tag_cluster(roles="@pool", labels="tier=1")
    pool = sandbox.node_group("gpu", labels={"team": "ml"}, taints=[TAINT])
    instance = pool.launch()
    instance.register(gated=True)
    shell(f"aws eks tag-resource --resource-arn {pool.arn} --tags node-labeler:roles=training")

    sweep(**ON)
    assert instance.node.labels == {ROLE + "training": "", "tier": "1", "team": "ml"}
    assert (instance.node.taints, instance.state) == ({TAINT}, "InService")

    pool.untag("node-labeler:roles")
    sandbox.untag_cluster("node-labeler:labels")
    sweep(**ON)
    assert instance.node.labels == {ROLE + "gpu": "", "team": "ml"}


def test_off_eks_the_secrets_tags_are_the_clusters(sandbox, sweep):
    parameters = sandbox.off_eks() | ON
    sandbox.tag_secret(roles="@pool")
    instance = sandbox.group("agents").launch()
    instance.register()
    instance.age(minutes=30)
    sweep(**parameters)
    assert instance.node.roles == {"agents"}

    sandbox.untag_secret("node-labeler:roles")
    sweep(**parameters)
    assert instance.node.roles == set()
