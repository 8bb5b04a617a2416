"""EC2 and Auto Scaling are asked to compress, and a reply that cannot be unpacked is never an empty list."""

import gzip
from dataclasses import replace

import pytest

READS = ["ec2:DescribeInstances", "autoscaling:DescribeAutoScalingGroups"]
SPOILED = {
    "not compressed": lambda body: body,
    "cut short": lambda body: gzip.compress(body)[:-20],
    "corrupt": lambda body: gzip.compress(body)[:10] + body,
    "empty": lambda body: b"",
}


def encoded(encoding, edit):
    def interceptor(_, forward):
        reply = forward()
        return replace(reply, body=edit(reply.body), headers={"Content-Encoding": encoding})

    return interceptor


@pytest.fixture
def instance(gpu):
    instance = gpu.launch()
    instance.register()
    return instance


def test_instances_groups_and_warm_pools_come_compressed(sandbox, gpu, instance, sweep):
    entering = gpu.launch(into_pool=True)
    sweep()
    assert (instance.node.roles, entering.state) == ({"gpu"}, "Warmed:Stopped")
    compressed = {each.action for each in sandbox.aws.sizes if each.sent < each.plain}
    assert compressed == {*READS, "autoscaling:DescribeWarmPool"}


def test_a_reply_that_comes_uncompressed_all_the_same_is_read(sandbox, instance, sweep):
    for read in READS:
        sandbox.aws.intercept(read, encoded("identity", lambda body: body))
    assert sweep().reason == "Labeled"


@pytest.mark.parametrize("read", READS)
def test_a_spoiled_reply_is_tried_again_and_is_an_error_if_none_is_better(
    sandbox, instance, quick_retries, read
):
    sweep = sandbox.function("sweep")
    each_way = iter(SPOILED.values())
    sandbox.aws.intercept(read, encoded("gzip", lambda body: next(each_way)(body)), times=len(SPOILED))
    assert (sweep().reason, sandbox.aws.count(read)) == ("Labeled", len(SPOILED) + 1)

    instance.age(minutes=30)
    before = instance.node
    for name, spoil in SPOILED.items():
        sandbox.aws.heal()
        sandbox.aws.intercept(read, encoded("gzip", spoil))
        response = sweep()
        assert (set(response.reasons.values()), instance.node) == ({"AwsError"}, before), name
        assert all(read in each["message"] for each in response.results)
