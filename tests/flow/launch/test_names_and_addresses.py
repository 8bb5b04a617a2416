"""Nodes in a custom DNS domain, and Nodes that report another of their instance's addresses."""

import pytest


@pytest.fixture(params=["launch", "sweep", "sweep with no hook"])
def path(request):
    return request.param


@pytest.fixture
def instance(sandbox, path):
    return sandbox.group("gpu", hooked=path != "sweep with no hook", roles="gpu").launch(address="10.0.3.9")


@pytest.fixture
def run(path, instance, launch, sweep):
    return lambda **settings: launch(instance.event, **settings) if path == "launch" else sweep(**settings)


@pytest.mark.parametrize("name", ["ip-10-0-3-9.corp.example", "{id}.corp.example"])
def test_off_eks_the_first_label_of_a_name_proves_the_node(sandbox, instance, run, name):
    instance.register(name.format(id=instance.id), provider_id="")
    assert run(**sandbox.off_eks()).reason == "Labeled"
    assert (instance.node.roles, instance.state) == ({"gpu"}, "InService")


def test_a_first_label_that_two_nodes_share_proves_neither(sandbox, cluster, instance, run):
    before = [cluster.register("ip-10-0-3-9.branch.example"), instance.register("ip-10-0-3-9.corp.example")]
    assert run(**sandbox.off_eks()).reason == "IdentityMismatch"
    assert [cluster.node(each.name) for each in before] == before


def test_on_eks_a_first_label_proves_nothing(instance, run):
    before = instance.register("ip-10-0-3-9.corp.example")
    assert (run().reason, instance.node) == ("IdentityMismatch", before)


@pytest.mark.parametrize("address", ["10.0.4.1", "10.0.4.2", "2001:db8::9"])
def test_under_node_identity_address_any_address_of_the_instance_will_do(instance, run, address):
    second = instance.add_interface("10.0.4.1")
    instance.add_address("10.0.4.2", interface=second)
    instance.add_address("2001:db8::9")
    instance.register("worker", provider_id="", address=address)

    assert run(NodeIdentity="address").reasons == {instance.id: "Labeled"}
    assert (instance.node.roles, instance.state) == ({"gpu"}, "InService")


def test_a_launch_that_is_already_waiting_sees_a_node_in_a_custom_domain_arrive(sandbox, gpu):
    instance = gpu.launch()
    waiting = sandbox.function("launch", WaitSeconds=10, **sandbox.off_eks()).start(instance.event)
    sandbox.wait_for_watch()
    instance.register(f"{instance.id}.corp.example", provider_id="")
    assert (waiting.result().reason, sandbox.cluster.audit().count("list nodes")) == ("Labeled", 1)
