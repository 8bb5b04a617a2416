"""Waiting for a Node costs the API server little, however large or busy the cluster is."""

from dataclasses import replace

from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.functions import sqs_batch

DESCRIBE = "ec2:DescribeInstances"


def hide_from_ec2(sandbox, instance):
    def ask_for_another(call, _):
        body = call.request.body.replace(instance.id.encode(), b"i-00000000000000000")
        return sandbox.aws.ask_moto(replace(call, request=replace(call.request, body=body)))

    sandbox.aws.intercept(DESCRIBE, ask_for_another)


def test_a_batch_lists_once_however_often_it_must_ask_ec2_again(sandbox, cluster, gpu):
    *_, hidden = instances = gpu.launch_many(5)
    hide_from_ec2(sandbox, hidden)
    run = sandbox.function("launch").start(sqs_batch(each.event for each in instances))
    wait_for(lambda: sandbox.aws.count(DESCRIBE) >= 3, "EC2 to be asked again")
    sandbox.aws.heal()
    for instance in instances:
        instance.register()

    assert run.result().reasons == {each.id: "Labeled" for each in instances}
    assert cluster.audit().count("list nodes") == 1


def test_a_batch_lists_once_more_at_the_end_if_a_node_never_came(sandbox, cluster, gpu, launch):
    *booting, hidden = instances = gpu.launch_many(5)
    hide_from_ec2(sandbox, hidden)
    response = launch(sqs_batch(each.event for each in instances), WaitSeconds=2)

    assert response.reasons == {hidden.id: "AwsError"} | {each.id: "NodeNotFound" for each in booting}
    assert cluster.audit().count("list nodes") == 2


def test_a_lone_launch_reads_nothing_of_other_nodes_that_change_while_it_waits(sandbox, cluster, gpu):
    proxy, instance, filler = sandbox.proxy(), gpu.launch(), "x" * 20_000
    others = [cluster.register(f"other-{number}") for number in range(20)]
    run = sandbox.function("launch").start(instance.event)
    sandbox.wait_for_watch()
    for other in others:
        cluster.patch(other.name, {"metadata": {"annotations": {"filler": filler}}})
    instance.register()

    assert run.result().reason == "Labeled"
    assert 0 < proxy.bytes_sent < len(filler)
