from node_labeler_cli.sandbox import faults


def test_a_node_that_borrows_the_provider_id_and_address_gets_nothing(sandbox, cluster, gpu, launch):
    instance = gpu.launch()
    impostor = cluster.register(
        "ip-10-0-9-9.ec2.internal", provider_id=instance.provider_id, address=instance.address
    )

    response = launch(instance.event)
    assert (response.reason, instance.state) == ("IdentityMismatch", "Pending:Wait")
    assert impostor.name in response.message

    run = sandbox.function("launch").start(instance.event)
    sandbox.wait_for_watch()
    instance.register()
    assert run.result().only["node"] == instance.dns_name
    assert cluster.node(impostor.name) == impostor


def test_a_stale_node_on_a_reused_address_is_untouched_and_its_replacement_labelled(
    sandbox, cluster, gpu, launch
):
    old = gpu.launch(address="10.0.1.5")
    stale = old.register()
    old.terminate()
    new = gpu.launch(address="10.0.1.5")
    assert launch(new.event).reason == "IdentityMismatch"

    run = sandbox.function("launch").start(new.event)
    sandbox.wait_for_watch()
    assert cluster.node(stale.name) == stale
    cluster.delete(stale.name)
    new.register()

    assert (run.result().reason, new.node.roles, new.state) == ("Labeled", {"gpu"}, "InService")


def test_a_node_cannot_pose_as_its_namesake_in_another_vpc(sandbox, gpu, launch):
    _, other_subnet = sandbox.aws.network()
    namesake = gpu.launch(address="10.0.1.5")
    namesake.move_to(other_subnet)
    poser = sandbox.instance(address="10.0.1.5")
    before = poser.register(provider_id=namesake.provider_id)

    assert launch(namesake.event).reason == "IdentityMismatch"
    assert poser.node == before


def test_a_node_named_by_its_instance_id_is_accepted(gpu, launch):
    instance = gpu.launch()
    instance.register(instance.id)
    assert launch(instance.event).only["node"] == instance.id


def test_identity_is_judged_again_when_the_node_is_replaced_under_the_patch(sandbox, cluster, gpu, launch):
    instance = gpu.launch()
    instance.register()

    def replace_node():
        cluster.delete(instance.node_name)
        instance.register(provider_id="aws:///us-east-1a/i-0aaa")

    sandbox.proxy().intercept("patch nodes", faults.first(replace_node), times=1)

    assert (launch(instance.event).reason, instance.state) == ("IdentityMismatch", "Pending:Wait")
    assert instance.node.labels == {}
