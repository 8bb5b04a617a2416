import pytest

from node_labeler_cli.sandbox.account import CLUSTER
from platform_pages import Page, add_hook

PAGE = Page("cluster-api")
POOL, POD = PAGE.documents
PROFILE = POOL["spec"]["awsLaunchTemplate"]["iamInstanceProfile"]
OWNED = {f"sigs.k8s.io/cluster-api-provider-aws/cluster/{CLUSTER}": "owned"}
FACT = "node-restriction.kubernetes.io/instance-profile"


@pytest.fixture
def parameters(sandbox):
    stack = sandbox.off_eks() | PAGE.parameters
    sandbox.tag_secret(PAGE.source_tags)
    return stack


@pytest.fixture
def payments(sandbox):
    """As the provider makes it: the tags on both the group and its launch template."""
    tags = POOL["spec"]["additionalTags"]
    group = sandbox.group("payments", tags, template_tags=tags, hooked=False)
    (hook,) = POOL["spec"]["lifecycleHooks"]
    seconds = 60 * int(hook["heartbeatTimeout"].removesuffix("m"))
    add_hook(group, hook["name"], hook["lifecycleTransition"], seconds, hook["defaultResult"])
    return group


def test_the_pods_selector_matches_only_nodes_with_the_profile(cluster, payments, launch, parameters):
    right, wrong = payments.launch(profile=PROFILE), payments.launch(profile="nodes")
    for instance in (right, wrong):
        instance.register(provider_id="")  # The cloud controller fills it in later.
        assert (launch(instance.event, **parameters).reason, instance.state) == ("Labeled", "InService")

    assert right.node.roles == {"payments"}
    selected = [node.name for node in cluster.nodes() if POD["nodeSelector"].items() <= node.labels.items()]
    assert selected == [right.node_name]


@pytest.mark.parametrize(
    "tags",
    [
        {"node-labeler:roles": "vault", "node-labeler:roles:2": "vault"},
        {"node-labeler:labels": f"{FACT}={PROFILE}"},
        {"node-labeler:facts": f"instance-profile={PROFILE}"},
        {
            "node-labeler:autoscaler-tags": "all",
            "k8s.io/cluster-autoscaler/node-template/label/node-role.kubernetes.io/vault": "",
        },
    ],
)
@pytest.mark.parametrize("pooled", [True, False])
def test_a_node_that_retags_itself_gains_nothing(sandbox, payments, sweep, parameters, tags, pooled):
    instance = payments.launch(profile="nodes") if pooled else sandbox.instance(OWNED, profile="nodes")
    instance.register()
    sweep(**parameters)
    before = instance.node.labels
    assert before[FACT] == "nodes"

    instance.tag(tags)
    sweep(**parameters)

    assert instance.node.labels.items() <= before.items()
    assert instance.node.labels == before or not pooled


def test_the_same_retagging_wins_a_new_node_a_role_where_instance_tags_are_trusted(sandbox, payments, sweep):
    instance = payments.launch(profile="nodes")
    instance.register()
    instance.tag({"node-labeler:roles:2": "vault"})
    sweep(**sandbox.off_eks())
    assert instance.node.roles == {"payments", "vault"}


def test_a_machine_in_no_group_gets_its_facts_but_no_role(sandbox, launch, parameters):
    instance = sandbox.instance(OWNED | POOL["spec"]["additionalTags"], profile=PROFILE)
    instance.register()
    assert launch(instance.running_event, **parameters).reason == "Labeled"
    assert instance.node.labels == POD["nodeSelector"]


def test_a_condition_on_the_cluster_gives_a_machine_in_no_group_its_role(sandbox, sweep, parameters):
    sandbox.tag_secret(roles=f"if:instance-profile={PROFILE} payments")
    right, wrong = sandbox.instance(OWNED, profile=PROFILE), sandbox.instance(OWNED, profile="nodes")
    for instance in (right, wrong):
        instance.register()
    sweep(**parameters)
    assert (right.node.roles, wrong.node.roles) == ({"payments"}, set())
