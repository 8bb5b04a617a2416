"""Which reads a launch makes, and that they run side by side."""

import threading
from contextlib import suppress

from node_labeler_cli.sandbox import faults

READS = [
    "ec2:DescribeInstances",
    "autoscaling:DescribeAutoScalingGroups",
    "eks:DescribeCluster",
    "eks:DescribeNodegroup",
]


def test_a_cold_launch_describes_the_cluster_once_for_its_endpoint_and_its_tags(sandbox, tags_stay_fresh):
    sandbox.tag_cluster(roles="@pool")
    instance = sandbox.node_group("gpu").launch()
    run = sandbox.function("launch").start(instance.event)
    sandbox.wait_for_watch()
    instance.register()
    assert (run.result().reason, instance.node.roles) == ("Labeled", {"gpu"})
    assert sandbox.aws.count("eks:DescribeCluster") == 1


def test_when_old_tags_are_read_again_no_read_waits_for_another(sandbox):
    instance = sandbox.node_group("gpu", roles="gpu").launch()
    run = sandbox.function("launch").start(instance.event)
    sandbox.wait_for_watch()
    all_open = threading.Barrier(len(READS), timeout=6)

    def meet():
        with suppress(threading.BrokenBarrierError):
            all_open.wait()

    sandbox.aws.calls.clear()
    for read in READS:
        sandbox.aws.intercept(read, faults.first(meet), times=1)
    sandbox.clock.advance(seconds=11)
    instance.register(gated=True)

    assert (run.result().reason, all_open.broken) == ("Labeled", False)
    assert [sandbox.aws.count(read) for read in READS] == [1] * len(READS)


def test_a_batch_reads_again_only_the_node_groups_of_the_nodes_that_have_arrived(world):
    instances = []
    for number in range(10):
        world.group(name := f"g{number}")
        world.manage(name, roles="old")
        instances.append(instance := world.start(name))
        world.timer.at(10, lambda name=name: world.manage(name, roles="new"))
        world.timer.at(20 * (number + 1), lambda each=instance: world.register(each, gated=True))

    world.launch(*instances)

    again = [(second, name) for second, call, name in world.calls if call == "node_group" and second]
    assert again == [(20 * (number + 1), f"managed-g{number}") for number in range(10)]
    assert [world.roles(each) for each in instances] == [{"new"}] * 10
