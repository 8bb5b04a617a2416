"""What a sweep logs and returns stays small, however large the fleet is."""

import json

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.server import HttpReply


def test_one_typo_on_many_serving_nodes_is_logged_once_with_its_count(sandbox, sweep):
    group = sandbox.group("typo", hooked=False, taints="dedicated=gpu:NoSchedule")
    instances = group.launch_many(30)
    for instance in instances:
        instance.register()
    sweep()
    group.tag(taints="dedicated=gpu")
    function = sandbox.process("sweep")
    response = function()

    lines = [line for line in function.logs if line.get("reason") == "InvalidTags"]
    assert len(lines) == 1
    assert lines[0]["count"] == 30
    assert set() < set(lines[0]["instances"]) < {each.id for each in instances}
    assert (response.reasons, response.raw["truncated"]) == ({i.id: "InvalidTags" for i in instances}, 0)


def test_every_write_keeps_a_log_line_of_its_own(sandbox):
    instances = sandbox.group("web", hooked=False, roles="web").launch_many(5)
    for instance in instances:
        instance.register()
    function = sandbox.process("sweep")
    function()
    logged = [line["instance"] for line in function.logs if line.get("reason") == "Labeled"]
    assert sorted(logged) == sorted(each.id for each in instances)


def show_a_fleet(sandbox, tags):
    """Make EC2 and the list of Nodes show an instance for each id in `tags`. Creating them would be slow."""
    model = sandbox.cluster.register("model").raw

    def node(key):
        metadata = model["metadata"] | {"name": key, "uid": key}
        return {"metadata": metadata, "spec": {"providerID": f"aws:///us-east-1a/{key}"}}

    def instance(key):
        pairs = "".join(f"<item><key>{k}</key><value>{v}</value></item>" for k, v in tags[key].items())
        return (
            f"<item><instanceId>{key}</instanceId><instanceState><name>running</name></instanceState>"
            f"<launchTime>2020-01-01T00:00:00Z</launchTime><vpcId>{sandbox.aws.vpc_id}</vpcId>"
            f"<tagSet>{pairs}</tagSet></item>"
        )

    def describe(call, _):
        items = "".join(instance(value) for value in call.params.values() if value in tags)
        content = f"<reservationSet><item><instancesSet>{items}</instancesSet></item></reservationSet>"
        return HttpReply(200, f"<DescribeInstancesResponse>{content}</DescribeInstancesResponse>".encode())

    sandbox.aws.intercept("ec2:DescribeInstances", describe)
    nodes = faults.edit_reply(lambda text: json.dumps(json.loads(text) | {"items": list(map(node, tags))}))
    sandbox.proxy().intercept("list nodes", nodes)


def test_the_result_keeps_1000_rows_with_faults_first_and_counts_the_rest(sandbox, sweep):
    *ids, faulty = (f"i-{number:017x}" for number in range(1051))
    labels = {"node-labeler:labels": " ".join(f"key-{number}=v" for number in range(25))}
    show_a_fleet(sandbox, dict.fromkeys(ids, labels) | {faulty: {"node-labeler:taints": "oops"}})

    response = sweep(DryRun=True)

    assert len(response.results) == 1000
    assert response.raw["truncated"] == 51
    assert [row["reason"] for row in response.results] == ["InvalidTags"] + ["Labeled"] * 999
    assert len(json.dumps(response.raw)) < 6_000_000
