"""A NoExecute taint goes on unasked only where no pod can be serving."""

import pytest

from node_labeler_cli.sandbox.cluster import GATE_TAINT

EVICTING, STAND_IN = "drain:NoExecute", "drain:NoSchedule"


@pytest.fixture(params=["launch", "sweep"])
def run(request, launch, sweep):
    return lambda instance: launch(instance.event) if request.param == "launch" else sweep()


def needing_eviction(sandbox, launch, sweep, *, minutes_old):
    group = sandbox.group("pool", roles="web")
    instance = group.launch()
    instance.register()
    assert launch(instance.event).reason == "Labeled"
    instance.age(minutes=minutes_old)
    sandbox.clock.advance(minutes=3)
    group.tag(taints=EVICTING)
    assert sweep().reason == "NeedsEviction"
    return instance


@pytest.mark.parametrize("gated", [True, False], ids=["gated", "ungated"])
def test_a_node_of_an_old_instance_that_registers_again_still_needs_consent(
    sandbox, cluster, launch, sweep, run, gated
):
    instance = needing_eviction(sandbox, launch, sweep, minutes_old=16)
    cluster.delete(instance.node_name)
    # A new Node is stamped with the real time, so it is young only on a clock that has not been moved.
    sandbox.clock.reset()
    born = instance.register(gated=gated)

    assert (run(instance).reason, instance.node.taints) == ("NeedsEviction", {STAND_IN})
    assert not any(EVICTING in each.taints for each in cluster.revisions(born))


def test_a_labelled_node_that_gets_the_gate_back_still_needs_consent(sandbox, cluster, launch, sweep, run):
    instance = needing_eviction(sandbox, launch, sweep, minutes_old=0)
    cluster.taint(instance.node_name, add=GATE_TAINT)
    assert (run(instance).reason, instance.node.taints) == ("NeedsEviction", {STAND_IN})


def test_a_young_node_that_is_already_in_service_needs_consent(gpu, launch, run):
    instance = gpu.launch()
    instance.register()
    assert launch(instance.event).reason == "Labeled"
    gpu.tag({"node-labeler:taints:2": EVICTING})
    assert run(instance).reason == "NeedsEviction"
    assert instance.node.taints == {"dedicated=gpu:NoSchedule", STAND_IN}


def leaving_the_pool(sandbox, launch, group):
    """Its Node joined while it warmed, an hour ago."""
    instance = group.launch(into_pool=True)
    instance.register()
    assert launch(instance.event).reason == "WarmPool"
    sandbox.clock.advance(minutes=60)
    instance.leave_pool()
    return instance


def test_a_node_that_joined_in_the_warm_pool_gets_noexecute_when_it_leaves(sandbox, launch):
    instance = leaving_the_pool(sandbox, launch, sandbox.group("pool", taints=EVICTING))
    assert (launch(instance.event).reason, instance.state) == ("Labeled", "InService")
    assert instance.node.taints == {EVICTING}


def test_a_late_duplicate_of_the_event_that_left_the_pool_evicts_nothing(sandbox, launch):
    group = sandbox.group("pool", roles="web")
    instance = leaving_the_pool(sandbox, launch, group)
    assert (launch(instance.event).reason, instance.state) == ("Labeled", "InService")
    group.tag(taints=EVICTING)
    assert (launch(instance.event).reason, instance.node.taints) == ("NeedsEviction", {STAND_IN})


def test_an_event_that_comes_after_the_sweep_released_the_instance_from_the_pool_evicts_nothing(
    sandbox, launch, sweep
):
    instance = leaving_the_pool(sandbox, launch, sandbox.group("pool", taints=EVICTING))
    assert (sweep().reason, instance.state) == ("NeedsEviction", "InService")
    assert (launch(instance.event).reason, instance.node.taints) == ("NeedsEviction", {STAND_IN})
