import pytest

from platform_pages import Page

PAGE = Page("eksctl")
LABELS = {"node-role.kubernetes.io/payments": "", "node-restriction.kubernetes.io/pci": "true"}


@pytest.fixture
def payments(sandbox):
    """As eksctl makes it: the tags on both the group and its launch template, and no hook."""
    sandbox.tag_cluster(PAGE.source_tags)
    (config,) = PAGE.documents
    tags = config["nodeGroups"][0]["tags"] | {"alpha.eksctl.io/nodegroup-name": "payments"}
    return sandbox.group("eksctl-prod-nodegroup-payments-NodeGroup-1", tags, template_tags=tags, hooked=False)


def test_an_autoscaled_node_gets_its_role_and_restricted_label_before_service(payments, launch):
    PAGE.hook(payments)
    instance = payments.launch()
    instance.register()
    assert instance.state == "Pending:Wait"

    assert (launch(instance.event, **PAGE.parameters).reason, instance.state) == ("Labeled", "InService")
    assert (instance.node.labels, instance.node.taints) == (LABELS, {"dedicated=payments:NoSchedule"})


def test_the_sweep_labels_a_group_that_has_no_hook(payments, sweep):
    instance = payments.launch()
    instance.register()
    assert sweep(**PAGE.parameters).reasons == {instance.id: "Labeled"}
    assert instance.node.labels == LABELS


def test_an_empty_group_tag_revokes_a_label_and_deleting_it_revives_the_instances_copy(payments, sweep):
    instance = payments.launch()
    instance.register()
    sweep(**PAGE.parameters)

    payments.tag(labels="")
    sweep(**PAGE.parameters)
    assert instance.node.labels == {"node-role.kubernetes.io/payments": ""}

    payments.untag("node-labeler:labels")
    sweep(**PAGE.parameters)
    assert instance.node.labels == LABELS
