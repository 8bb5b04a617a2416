"""The other groups of the region do not keep a sweep from serving ours."""

import time

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.cloud import query_reply

HEARTBEAT = "autoscaling:RecordLifecycleActionHeartbeat"


def page_of_others(call, page):
    names = [f"<AutoScalingGroupName>other-{page}-{number}</AutoScalingGroupName>" for number in range(50)]
    members = "".join(f"<member>{name}</member>" for name in names)
    content = f"<AutoScalingGroups>{members}</AutoScalingGroups><NextToken>{page + 1}</NextToken>"
    return query_reply(call, content)


def forty_slow_pages_first(call, forward):
    page = int(call.params.get("NextToken", "0"))
    if page == 40:
        return forward()
    time.sleep(0.7)
    return page_of_others(call, page)


def second_page_fails(call, _):
    if "NextToken" in call.params:
        return faults.aws_error_reply(call, "InvalidNextToken", "The token is not valid.")
    return page_of_others(call, 0)


def disturb_the_listing(sandbox, fault):
    """A read of groups by name still works."""

    def interceptor(call, forward):
        if "AutoScalingGroupNames.member.1" in call.params:
            return forward()
        return fault(call, forward)

    sandbox.aws.intercept("autoscaling:DescribeAutoScalingGroups", interceptor)


@pytest.mark.parametrize("fault", [forty_slow_pages_first, second_page_fails])
def test_our_groups_are_served_although_the_listing_never_reaches_them(sandbox, gpu, gauges, fault):
    wrong = sandbox.group("wrong", roles="wrong!")
    wrong.hook(default="ABANDON")
    ready, held = gpu.launch(), wrong.launch()
    ready.register()
    held.register()
    disturb_the_listing(sandbox, fault)

    sandbox.function("sweep")(seconds=20)

    assert (ready.state, ready.node.roles) == ("InService", {"gpu"})
    assert (held.state, sandbox.aws.count(HEARTBEAT)) == ("Pending:Wait", 1)
    assert gauges().get("HeldInstances") != 0


def test_held_instances_that_could_not_be_counted_are_not_reported_as_none(
    sandbox, gpu, serve, sweep, gauges
):
    serve(gpu)
    sweep()
    assert gauges()["HeldInstances"] == 0

    sandbox.group("unlisted", roles="wrong!").launch()
    disturb_the_listing(sandbox, second_page_fails)
    sweep()
    assert "HeldInstances" not in gauges()


@pytest.mark.parametrize(("taints", "counted"), [("a:NoShedule", 1), ("a:NoSchedule", None)])
def test_a_long_gated_node_is_counted_although_the_listing_fails_but_none_is_no_datum(
    sandbox, sweep, gauges, taints, counted
):
    sandbox.group("ci", hooked=False, taints=taints).launch().register(gated=True)
    sandbox.clock.advance(minutes=11)
    disturb_the_listing(sandbox, second_page_fails)
    sweep()
    assert gauges().get("LongGatedNodes") == counted


def test_nodes_that_could_not_be_listed_give_no_gauge_of_nodes(sandbox, sweep, gauges):
    sandbox.proxy().intercept("list nodes", faults.kube_status(403))
    sweep()
    published = gauges()
    assert published["SweepsCompleted"] == 0
    assert published.keys().isdisjoint({"BlockedNodes", "LongGatedNodes"})


def test_another_clusters_groups_cost_a_sweep_no_call(sandbox, gpu, serve):
    serve(gpu)
    warm = sandbox.function("sweep")

    def calls_of_a_sweep():
        sandbox.aws.calls.clear()
        assert warm().results == []
        return sorted(call.action for call in sandbox.aws.calls)

    calls_of_a_sweep()
    alone = calls_of_a_sweep()
    for number in range(5):
        tags = {"kubernetes.io/cluster/staging": "owned"}
        theirs = sandbox.group(f"theirs-{number}", tags, hooked=False, roles="web")
        theirs.hook("node-labeler-staging")
        theirs.launch(into_pool=True)
        theirs.launch()

    assert calls_of_a_sweep() == alone


def test_a_group_that_names_another_cluster_is_served_if_it_has_a_node_here(sandbox, sweep):
    instance = sandbox.group("web", {"kubernetes.io/cluster/staging": "owned"}, roles="web").launch()
    instance.register()
    assert (sweep().reason, instance.state) == ("Labeled", "InService")


def test_off_eks_a_hooked_group_is_held_whichever_cluster_its_tags_name(sandbox, sweep):
    group = sandbox.group("web", {"kubernetes.io/cluster/kubernetes": "owned"}, roles="web!")
    group.hook(default="ABANDON")
    group.launch()
    sweep(**sandbox.off_eks())
    assert sandbox.aws.count(HEARTBEAT) == 1
