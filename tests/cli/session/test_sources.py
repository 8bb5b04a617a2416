import json

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.cluster import GATE_TAINT
from spellings import CA, ROLE

READ = "--read-cluster-tags"
DO_NOT_READ = "--no-read-cluster-tags"
RUNNERS = {"node-labeler:roles:runners": "if:host-prefix=board- gha-runner"}
DENIED = faults.aws_error("AccessDeniedException", status=403)


@pytest.fixture
def web(sandbox):
    """A serving instance in a group that has no tag of ours and no hook."""
    instance = sandbox.group("web", hooked=False).launch()
    instance.register()
    return instance


@pytest.fixture
def doctor(sandbox, cli):
    # If it were first made during a command, its logger would write to that command's output.
    function = sandbox.function("launch")

    def run(**parameters):
        """Give the status and the problems of each check."""
        deployed = sandbox.deploy(**parameters)
        deployed.launch_function = lambda: function
        checks = cli("doctor", "--format", "json").json["checks"]
        return {each["check"]: (each["status"], json.dumps(each["problems"])) for each in checks}

    return run


def test_the_clusters_tags_are_read_unless_declined_and_each_key_names_its_source(sandbox, cli, web):
    sandbox.tag_cluster(roles="@pool", annotations="owner=@group")
    run = cli("plan", DO_NOT_READ)
    assert run.code == 0
    assert "The cluster sandbox has tags that are not read: node-labeler:annotations" in run.text
    assert f"leave out {DO_NOT_READ}" in run.text

    run = cli("apply", "--yes")
    assert f"+ label {ROLE}web= cluster tag node-labeler:roles" in run.text
    assert "+ annotation owner=web cluster tag node-labeler:annotations" in run.text
    assert (web.node.roles, web.node.annotations["owner"]) == ({"web"}, "web")

    run = cli("plan", READ, "--instance", web.id)
    assert (run.code, "not read" in run.text) == (0, False)
    assert f"already in place label {ROLE}web= cluster tag node-labeler:roles" in run.text


def test_the_flag_is_refused_where_it_cannot_apply(sandbox, cli):
    run = cli("plan", READ, "--cluster", "k3s", "--context", "sandbox")
    assert (run.code, "KubeconfigSecret" in run.err) == (2, True)
    sandbox.deploy(ReadClusterTags="false")
    run = cli("apply", "--yes", READ)
    assert (run.code, "ReadClusterTags=true" in run.err) == (2, True)
    assert cli("plan", DO_NOT_READ).code == 0
    sandbox.deploy()
    run = cli("apply", "--yes", DO_NOT_READ)
    assert (run.code, "ReadClusterTags=false" in run.err) == (2, True)
    assert cli("plan", READ).code == 0


def test_a_stack_that_is_too_old_for_a_parameter_is_shown_as_it_behaves(sandbox, cli, gpu, serving):
    sandbox.stacks.deployed.version = None
    sandbox.tag_cluster(labels="site=lab")
    gpu.untag("node-labeler:taints")
    run = cli("plan", "--format", "json")
    made = {(each["before"], each["after"]) for row in run.json["results"] for each in row["changes"]}
    assert made == {("dedicated=gpu:NoSchedule", None)}
    assert "has tags that are not read" in run.json["warnings"][0]


def test_with_no_stack_off_eks_a_preview_of_the_clusters_tags_says_that_it_needs_one(cli, web):
    run = cli("plan", "--cluster", "k3s", "--context", "sandbox", "--tag", "node-labeler:roles=a")
    assert (run.code, "KubeconfigSecret" in run.err) == (2, True)


def test_unread_tags_on_a_node_group_are_told_and_a_denied_look_only_warns(sandbox, cli, doctor):
    sandbox.node_group("ml", roles="ml")
    status, problems = doctor(ReadClusterTags="false")["tags"]
    assert (status, "The node group ml has tags that are not read" in problems) == ("warn", True)
    sandbox.aws.intercept("eks:DescribeNodegroup", DENIED)
    run = cli("plan")
    assert (run.code, "could not be checked for tags" in run.text) == (0, True)


def test_unread_tags_on_the_secret_are_told_and_a_denied_look_only_warns(sandbox, cli):
    sandbox.deploy(ReadClusterTags="false", **sandbox.off_eks())
    sandbox.tag_secret(RUNNERS)
    assert "The secret kubeconfig has tags that are not read" in cli("plan").text
    sandbox.aws.intercept("secretsmanager:DescribeSecret", DENIED)
    run = cli("plan")
    assert (run.code, "The secret kubeconfig could not be checked" in run.text) == (0, True)


def test_apply_with_no_stack_off_eks_keeps_what_the_secrets_tags_gave(sandbox, cluster, cli, sweep):
    parameters = sandbox.off_eks()
    sandbox.tag_secret(RUNNERS, roles="agent")
    instance = sandbox.instance({"Name": "agent"})
    instance.register()
    cluster.register("board-0")
    sweep(**parameters)
    tag = {"Key": "node-labeler:labels", "Value": "team=ml"}
    sandbox.aws.client("ec2").create_tags(Resources=[instance.id], Tags=[tag])

    assert cli("apply", "--yes", "--cluster", "k3s", "--context", "sandbox").code == 0
    assert instance.node.labels["team"] == "ml"
    assert (instance.node.roles, cluster.node("board-0").roles) == ({"agent"}, {"gha-runner"})


def test_hosts_are_planned_and_applied_and_only_an_unmatched_one_is_stranded(sandbox, cluster, cli, doctor):
    sandbox.tag_cluster(RUNNERS)
    for name in ("board-0", "board-1", "stray"):
        cluster.register(name, taints=[GATE_TAINT])
    cluster.register("bystander")
    found = cli("plan", "--format", "json").json
    assert [(row["instance"], row["node"]) for row in found["results"]] == [
        (None, "board-0"),
        (None, "board-1"),
    ]
    assert [each["node"] for each in found["stranded"]] == ["stray"]

    run = cli("apply", "--instance", "board-1", stdin="y\n")
    assert (run.code, "1 host: 1 to change." in run.text) == (0, True)
    assert [(node.roles, node.gated) for node in map(cluster.node, ["board-0", "board-1"])] == [
        (set(), True),
        ({"gha-runner"}, False),
    ]

    sandbox.clock.advance(minutes=6)
    _, problems = doctor()["gated"]
    assert "board-0 is still gated, and takes no pods. Nothing stands in the way" in problems
    assert "if:host=stray" in problems


def test_a_preview_of_the_clusters_tags_brakes_hosts_and_instances_together(sandbox, cluster, cli, web):
    sandbox.tag_cluster({"node-labeler:roles": "worker", "node-labeler:roles:2": "if:host=board-0 worker"})
    cluster.register("board-0")
    sandbox.deploy()
    cli("apply", "--yes")
    run = cli("plan", "--tag", "node-labeler:roles=@pool", "--untag", "node-labeler:roles:2")
    assert f"2 Nodes would lose the label {ROLE}worker (waiting for approval on 2)." in run.text
    assert run.text.count("1 instance and 1 host: 2 needing approval.") == 1
    assert cli("plan").code == 0
    assert "EKS and Secrets Manager refuse" in cli("plan", "--tag", "node-labeler:roles=a,b").err


@pytest.mark.parametrize("action", ["eks:DescribeNodegroup", "secretsmanager:DescribeSecret"])
def test_a_source_that_cannot_be_read_gives_no_plan(sandbox, cli, action):
    sandbox.node_group("ml", roles="ml").group.launch().register()
    sandbox.deploy(**(sandbox.off_eks() if "Secret" in action else {}))
    sandbox.aws.intercept(action, DENIED)
    run = cli("plan")
    assert (run.code, run.out, action in run.err) == (2, "", True)


def test_a_node_group_that_is_read_late_and_fails_gives_no_plan(sandbox, cli):
    instance = sandbox.node_group("ml", hooked=False, roles="ml").group.launch()
    sandbox.aws.intercept("eks:DescribeNodegroup", DENIED)
    run = cli("plan", "--instance", instance.id)
    assert (run.code, run.out, "eks:DescribeNodegroup" in run.err) == (2, "", True)


def test_doctor_validates_each_source_though_no_instance_reads_it(sandbox, doctor):
    sandbox.tag_cluster(roles="@nonsense")
    sandbox.node_group("ml", {"node-labeler:taints": "dedicated"})
    status, problems = doctor()["tags"]
    assert status == "fail"
    assert "Cluster sandbox, tag" in problems
    assert "Node group ml, tag" in problems


def test_doctor_asks_no_hook_for_the_clusters_tags(sandbox, doctor, web):
    sandbox.tag_cluster(roles="@pool")
    found = doctor()
    assert (found["unhooked"][0], found["tags"][0]) == ("ok", "ok")


def test_a_node_that_is_not_ready_is_waiting_and_trouble_only_once_it_is_slow(sandbox, cli, doctor):
    instance = sandbox.group("gpu", roles="gpu", wait="ready").launch()
    instance.register(status={"conditions": [{"type": "Ready", "status": "False"}]})
    run = cli("plan")
    assert ("1 to change, 1 not Ready yet." in run.text, "Changes:" in run.text) == (True, False)
    assert doctor()["held"][0] == "ok"
    sandbox.clock.advance(minutes=6)
    assert "NodeNotReady" in doctor()["held"][1]


def test_a_previewed_rename_says_how_to_renew_the_node_template_copies(cli, gpu):
    gpu.tag({f"{CA}label/{ROLE}gpu": "", f"{CA}taint/dedicated": "gpu:NoSchedule"})
    preview = ["plan", "--group", "gpu", "--tag"]
    renamed = cli(*preview, "node-labeler:roles=batch").text
    assert ("node-labeler enroll gpu" in renamed, "no longer agree" in renamed) == (True, False)
    assert "no longer agree" in cli(*preview, f"{CA}taint/dedicated=x:NoSchedule").text


def test_the_copy_of_a_role_that_a_reference_gives_is_not_called_left_over(cli, gpu):
    gpu.tag({f"{CA}label/{ROLE}gpu": "", f"{CA}taint/dedicated": "gpu:NoSchedule"}, roles="@pool")
    assert "Warning" not in cli("plan").out
