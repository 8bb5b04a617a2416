import pytest

from benchmarks.chaos import Chaos
from node_labeler.timing import pauses
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.functions import SCHEDULED, Killed

READS = [
    "eks:DescribeCluster",
    "ec2:DescribeInstances",
    "autoscaling:DescribeAutoScalingGroups",
    "list nodes",
]
WRITES = ["patch nodes", "create events", "autoscaling:CompleteLifecycleAction"]
CALLS = [("launch", call) for call in [*READS, *WRITES]]
CALLS += [("sweep", call) for call in [*READS, "autoscaling:DescribeLifecycleHooks", *WRITES]]


def test_with_one_call_in_five_failing_every_launch_ends_in_service_and_no_promise_is_broken(sandbox):
    tally = Chaos(sandbox, seed=7, held=8).run(sandbox.function, launches=20, batch=5)
    assert (tally.in_service, tally.breaches) == (20, {})
    assert tally.faults > 20


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize(("name", "call"), CALLS)
def test_a_function_killed_at_any_call_leaves_a_job_that_the_next_sweep_finishes(
    sandbox, gpu, sweep, name, call, when
):
    instance = gpu.launch()
    instance.register(gated=True)
    proxy, function = sandbox.proxy(), sandbox.process(name)
    boundary = sandbox.aws if ":" in call else proxy
    boundary.intercept(call, (faults.first if when == "before" else faults.then)(function.kill), times=1)
    if when == "before":
        boundary.intercept(call, faults.cut, times=1)

    with pytest.raises(Killed):
        function(instance.event if name == "launch" else SCHEDULED)
    node = instance.node
    assert (node.roles, node.gated, instance.state) in [
        (set(), True, "Pending:Wait"),
        ({"gpu"}, False, "Pending:Wait"),
        ({"gpu"}, False, "InService"),
    ]

    sweep()
    assert (instance.node.taints, instance.state) == ({"dedicated=gpu:NoSchedule"}, "InService")


def test_empty_pages_are_followed(sandbox, gpu, sweep):
    instance = gpu.launch()
    instance.register()
    for action in ("ec2:DescribeInstances", "autoscaling:DescribeAutoScalingGroups"):
        sandbox.aws.intercept(action, faults.empty_page)
    assert (sweep().reason, sandbox.aws.count("ec2:*")) == ("Labeled", 2)


def test_retry_after_is_obeyed(sandbox, gpu, launch, monkeypatch):
    instance = gpu.launch()
    instance.register()
    sandbox.proxy().intercept("patch nodes", faults.kube_status(429, retry_after=7), times=1)
    slept = []
    monkeypatch.setattr("node_labeler.timing.Deadline.sleep", lambda _, seconds: slept.append(seconds))
    assert (launch(instance.event).reason, sum(slept)) == ("Labeled", 7)


def test_retries_are_jittered_and_capped():
    waits = pauses(first=1, longest=4)
    drawn = [next(waits) for _ in range(20)]
    assert len(set(drawn)) == 20
    assert drawn[0] <= 1 < 2 <= drawn[-1] <= 4


@pytest.mark.parametrize("call", [*READS, "watch nodes", *WRITES])
def test_no_call_that_hangs_keeps_launch_from_reporting(sandbox, gpu, call):
    instance = gpu.launch()
    if call != "watch nodes":
        instance.register()
    proxy = sandbox.proxy()
    boundary = sandbox.aws if ":" in call else proxy
    boundary.intercept(call, faults.hang)
    response = sandbox.function("launch").start(instance.event, seconds=4).result(timeout=100)
    assert boundary.count(call) > 0
    assert (response.reason == "Labeled") == (instance.state == "InService") == (call == "create events")
