"""The API server can accept a patch and yet store only part of it."""

import pytest

ROLE = "node-role.kubernetes.io/gpu"
TAINT = "dedicated=gpu:NoSchedule"


@pytest.mark.parametrize("gated", [True, False], ids=["gated", "ungated"])
@pytest.mark.parametrize(("kind", "key"), [("drop_taints", "dedicated"), ("drop_labels", ROLE)])
def test_a_key_that_a_webhook_drops_holds_the_instance_until_the_webhook_is_mended(
    sandbox, cluster, gpu, launch, sweep, kind, key, gated
):
    instance = gpu.launch()
    born = instance.register(gated=gated)
    with sandbox.webhook(**{kind: [key]}):
        for response in (launch(instance.event), sweep(), sweep()):
            assert (response.reason, instance.state) == ("Rejected", "Pending:Wait")
            assert key in response.message
    assert {each.gated for each in cluster.revisions(born)} == {gated}
    assert sandbox.aws.count("autoscaling:RecordLifecycleActionHeartbeat") >= 2

    assert (sweep().reason, instance.state) == ("Labeled", "InService")
    assert (instance.node.roles, instance.node.taints) == ({"gpu"}, {TAINT})


@pytest.mark.parametrize(("gated", "dry_runs"), [(True, ["All", None]), (False, [None])])
def test_only_a_patch_that_lifts_the_gate_is_tried_as_a_dry_run_first(sandbox, gpu, launch, gated, dry_runs):
    proxy, instance = sandbox.proxy(), gpu.launch()
    instance.register(gated=gated)
    assert launch(instance.event).reason == "Labeled"
    assert [call.params.get("dryRun") for call in proxy.calls if call.action == "patch nodes"] == dry_runs


def test_the_gate_is_put_back_if_the_real_write_falls_short_after_a_good_dry_run(sandbox, gpu, launch):
    instance = gpu.launch()
    instance.register(gated=True)
    with sandbox.webhook(drop_taints=["dedicated"], spare_dry_runs=True):
        response = launch(instance.event)
    assert (response.reason, instance.node.gated, instance.state) == ("Rejected", True, "Pending:Wait")
