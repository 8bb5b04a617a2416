import json

from node_labeler_sandbox import faults


def test_the_next_sweep_finds_a_cluster_that_was_made_again_with_a_new_endpoint(sandbox, gpu):
    old = sandbox.proxy()
    warm = sandbox.function("sweep")
    warm()
    old.intercept("*", faults.cut)
    sandbox.proxy()
    instance = gpu.launch()
    instance.register()
    sandbox.clock.advance(minutes=1)

    assert warm().reasons == {instance.id: "Labeled"}


def test_a_local_cluster_on_outposts_with_etcd_instances_is_reached_with_a_token_for_its_name(
    sandbox, gpu, launch
):
    def describe_as_local(text):
        reply = json.loads(text)
        reply["cluster"]["id"] = "0a1b2c3d-0000-4000-8000-0123456789ab"
        reply["cluster"]["outpostConfig"] = {
            "outpostArns": [],
            "controlPlaneInstanceType": "m5.large",
            "etcdInstanceType": "m5.large",
        }
        return json.dumps(reply)

    sandbox.aws.intercept("eks:DescribeCluster", faults.edit_reply(describe_as_local))
    instance = gpu.launch()
    instance.register()
    assert launch(instance.event).reason == "Labeled"
