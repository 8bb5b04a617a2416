import json

import pytest

from node_labeler_cli.sandbox import faults


@pytest.mark.parametrize("answers", [True, False])
def test_the_event_of_an_eviction_names_the_person(sandbox, cluster, cli, gpu, sweep, answers):
    instance = gpu.launch()
    instance.register()
    sweep()
    gpu.tag(taints="dedicated=gpu:NoSchedule drain:NoExecute")
    if answers:
        flags = ["--context", "sandbox"]
        user = json.loads(cluster.kubectl("auth", "whoami", "-o", "json"))["status"]["userInfo"]["username"]
    else:
        flags, user = [], "a user of node-labeler apply"
        sandbox.proxy().intercept("create selfsubjectreviews", faults.kube_status(404))
    assert cli("apply", "--evict", "--yes", *flags).code == 0
    messages = [each["message"] for each in cluster.events(instance.node_name)]
    assert sorted((each.startswith(f"Applied by {user}:"), "drain" in each) for each in messages) == [
        (False, False),
        (True, True),
    ]
