import pytest

from node_labeler_cli.sandbox.account import CLUSTER
from platform_pages import Page

PAGE = Page("auto-mode-and-hybrid-nodes")


@pytest.fixture(autouse=True)
def tagged(sandbox):
    sandbox.tag_cluster(PAGE.source_tags)


@pytest.mark.parametrize(
    ("tags", "roles"), [({"eks:kubernetes-node-pool-name": "system"}, {"system"}), ({}, set())]
)
def test_an_auto_mode_node_gets_its_pools_name_if_a_tag_gives_one(sandbox, launch, tags, roles):
    instance = sandbox.instance({"eks:eks-cluster-name": CLUSTER, **tags})
    instance.register(instance.id)
    assert launch(instance.running_event, **PAGE.parameters).reason == ("Labeled" if roles else "UpToDate")
    assert instance.node.roles == roles


def test_only_a_hybrid_node_with_the_prefix_gets_the_role(cluster, sweep):
    for name in ("mi-0123456789abcdef0", "rack-1"):
        cluster.register(name, provider_id=f"eks-hybrid:///us-east-1/{CLUSTER}/{name}")
    sweep(**PAGE.parameters)
    roles = {node.name: node.roles for node in cluster.nodes()}
    assert roles == {"mi-0123456789abcdef0": {"hybrid"}, "rack-1": set()}
