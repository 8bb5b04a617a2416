from datetime import timedelta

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


def test_an_empty_group_tag_revokes_a_label_and_once_it_is_deleted_only_new_nodes_get_the_copy(
    sandbox, payments, sweep
):
    serving = payments.launch()
    serving.register()
    sweep(**PAGE.parameters)
    only_the_role = {"node-role.kubernetes.io/payments": ""}

    tomorrow = sandbox.clock().date() + timedelta(days=1)
    payments.tag(labels="", approve=f"until:{tomorrow} node-restriction.kubernetes.io/pci=true")
    sweep(**PAGE.parameters)
    assert serving.node.labels == only_the_role

    payments.untag("node-labeler:labels")
    new = payments.launch()
    new.register()
    sweep(**PAGE.parameters)
    assert (serving.node.labels, new.node.labels) == (only_the_role, LABELS)
