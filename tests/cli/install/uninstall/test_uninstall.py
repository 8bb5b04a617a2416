"""What `uninstall` removes, in which order, and what it leaves."""

import io

import pytest

from node_labeler.own_keys import LEDGER, PAUSE
from node_labeler_cli.install.service_account import service_account
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.account import HOOK
from node_labeler_cli.sandbox.cluster import NOT_READY
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.server import HttpReply
from node_labeler_cli.sandbox.stack import Deployment
from terraform_functions import add_launch_function

HERE = {"kubernetes.io/cluster/sandbox": "owned"}
ELSEWHERE = {"kubernetes.io/cluster/other": "owned"}
TAINT = "dedicated=gpu:NoSchedule"


@pytest.mark.parametrize("default", ["CONTINUE", "ABANDON"])
def test_it_leaves_nothing_and_terminates_nothing(scene, uninstall, gpu, serving, waiting, default):
    gpu.hook(default=default)
    pooled = gpu.launch(into_pool=True)
    before = [instance.node.raw for instance in serving]
    assert (waiting.state, pooled.state) == ("Pending:Wait", "Warmed:Pending:Wait")

    run = uninstall("--yes")

    assert (run.code, scene.left()) == (0, set())
    assert (waiting.state, pooled.state) == ("InService", "Warmed:Stopped")
    assert [instance.node.raw for instance in serving] == before
    assert gpu.tags == {"node-labeler:roles": "gpu", "node-labeler:taints": TAINT}
    assert "after releasing 2 waiting instances" in run.text

    again = uninstall()
    assert (again.code, again.text, scene.writes()) == (0, "There is nothing to remove from sandbox.", [])


def test_each_step_finds_the_ones_before_it_done_and_the_rest_not_begun(sandbox, scene, uninstall, waiting):
    proxy = sandbox.proxy()
    seen = []
    look = faults.first(lambda: seen.append(scene.left()))
    sandbox.aws.intercept("autoscaling:PutLifecycleHook", look, times=1)
    proxy.intercept("delete node-labeler", look, times=1)
    proxy.intercept("patch nodes", look, times=1)
    sandbox.aws.intercept("cloudformation:DeleteStack", look)
    uninstall("--yes")
    assert seen == [
        {"hook", "rbac", "gate", "stack", "bucket"},
        {"rbac", "gate", "stack", "bucket"},
        {"gate", "stack", "bucket"},
        {"stack", "bucket"},
    ]


def test_a_gate_that_launch_adds_just_before_it_loses_its_rights_is_lifted(sandbox, uninstall, gpu, serving):
    late = gpu.launch()
    sandbox.proxy().intercept("delete node-labeler", faults.first(lambda: late.register(gated=True)), times=1)
    assert uninstall("--yes").code == 0
    assert not late.node.gated


def test_a_taint_that_moves_during_the_patch_is_not_taken_for_the_gate(sandbox, cluster, uninstall, gpu):
    instance = gpu.launch()
    node = instance.register(taints=["first:NoSchedule"], gated=True)
    cluster.taint(node.name, add="last:NoSchedule")
    move = faults.first(lambda: cluster.taint(node.name, remove="first:NoSchedule"))
    sandbox.proxy().intercept("patch nodes", move, times=1)
    assert uninstall("--yes").code == 0
    assert instance.node.all_taints == [NOT_READY, "last:NoSchedule"]


def test_a_gate_that_keeps_coming_back_stops_it_before_the_stack(sandbox, cluster, scene, uninstall, waiting):
    gate = next(each for each in waiting.node.all_taints if "node-labeler" in each)
    sandbox.proxy().intercept("patch nodes", faults.then(lambda: cluster.taint(waiting.node_name, add=gate)))
    run = uninstall("--yes")
    assert (run.code, "stack" in scene.left()) == (2, True)
    assert f"keeps putting the gate back on 1 Node, such as {waiting.node_name}" in run.err


def test_only_this_installations_hook_goes_wherever_it_is(sandbox, scene, uninstall, gpu):
    sandbox.deploy()
    gpu.hook("theirs")
    sandbox.group("untagged")
    sandbox.group("stray", ELSEWHERE).hook("node-labeler-other")
    uninstall("--yes")
    assert scene.hooked() == {"gpu": ["theirs"], "stray": ["node-labeler-other"]}


def test_a_chosen_hook_name_stays_on_another_clusters_group(sandbox, scene, uninstall):
    sandbox.deploy(HookName="shared").name = "renamed"
    sandbox.group("here", HERE, hooked=False).hook("shared")
    sandbox.group("there", ELSEWHERE, hooked=False).hook("shared")
    assert uninstall("--yes").code == 0
    assert (scene.hooked(), sandbox.stacks.deployed) == ({"there": ["shared"]}, None)


@pytest.mark.parametrize(("flags", "code"), [(["--dry-run"], 0), (["--dry-run", "--yes"], 0), ([], 2)])
def test_a_dry_run_or_no_terminal_shows_the_steps_and_writes_nothing(scene, uninstall, waiting, flags, code):
    run = uninstall("--purge", *flags, stdin="y\n")
    assert (run.code, scene.writes()) == (code, [])
    assert f"Delete the stack: {HOOK}" in run.text
    uninstall("--yes")
    assert {"cloudformation:DeleteStack", "patch nodes"} <= set(scene.writes())


@pytest.mark.parametrize(("answer", "code", "stays"), [("y\n", 0, False), ("n\n", 1, True), ("", 1, True)])
def test_on_a_terminal_it_asks(sandbox, uninstall, monkeypatch, answer, code, stays):
    class Keyboard(io.StringIO):
        def isatty(self):
            return True

    class System:
        stdin = Keyboard(answer)
        stderr = io.StringIO()

    monkeypatch.setattr("node_labeler_cli.terminal.sys", System)
    sandbox.deploy()
    assert (uninstall().code, sandbox.stacks.deployed is not None) == (code, stays)


def test_purge_deletes_tags_and_records_and_nodes_keep_the_rest(sandbox, cluster, uninstall, gpu, sweep):
    gpu.tag({"team": "ml"}, labels="tier=gold")
    instance = gpu.launch()
    instance.register()
    sweep()
    cluster.label(instance.node_name, {PAUSE: "paused"})
    sandbox.deploy()
    sandbox.tag_cluster({"cost": "42"}, roles="worker")
    managed = sandbox.node_group("managed", {"owner": "me"}, roles="system")
    only_a_node = sandbox.group("only-a-node", hooked=False, roles="web")
    only_a_node.launch().register()
    theirs = sandbox.group("theirs", ELSEWHERE, hooked=False, roles="web")
    unknown = sandbox.group("unknown", hooked=False, roles="web")
    assert (bool(instance.node.markers), LEDGER in instance.node.annotations) == (True, True)

    run = uninstall("--yes", "--purge")

    assert run.code == 0
    assert (gpu.tags, only_a_node.tags) == ({"team": "ml"}, {})
    assert (managed.tags, sandbox.aws.eks.tags) == ({"owner": "me"}, {"cost": "42"})
    assert theirs.tags["node-labeler:roles"] == unknown.tags["node-labeler:roles"] == "web"
    assert "so their tags stay: unknown." in run.err
    node = instance.node
    assert (node.markers, node.annotations) == ({}, {})
    assert (node.labels, node.taints) == ({"node-role.kubernetes.io/gpu": "", "tier": "gold"}, {TAINT})


def test_a_sweep_during_a_purge_takes_nothing_even_if_every_loss_is_approved(
    sandbox, cluster, uninstall, serving, sweep
):
    def sweep_now():
        wait_for(lambda: not cluster.allows("patch", "nodes"), "the RBAC to go")
        swept.append(sweep(MaxRemovals="unlimited"))

    swept = []
    sandbox.deploy(MaxRemovals="unlimited")
    sandbox.aws.intercept("autoscaling:DeleteTags", faults.then(sweep_now), times=1)
    assert (uninstall("--yes", "--purge").code, len(swept)) == (0, 1)
    assert [(each.node.roles, each.node.taints) for each in serving] == [({"gpu"}, {TAINT})] * 2


def test_it_names_the_pools_whose_next_nodes_will_have_no_taint(sandbox, scene, uninstall, gpu):
    sandbox.deploy()
    sandbox.group("web", HERE, roles="web")
    sandbox.group("templated", HERE, template_tags={"node-labeler:taints": "own:NoSchedule"})
    sandbox.group("theirs", ELSEWHERE, hooked=False, taints=TAINT)
    node_group = sandbox.node_group("managed", taints=["kept:NoSchedule"])
    node_group.tag({"node-labeler:taints": "kept:NoSchedule lost:NoExecute"})
    sandbox.tag_cluster(taints="if:pool=burst spot:NoSchedule")
    scene.serve(sandbox.proxy(), "nodepools", [{"metadata": {"name": "burst"}}])

    told = uninstall("--dry-run").err

    lost = {
        "gpu": TAINT,
        "templated": "own:NoSchedule",
        "managed": "lost:NoExecute",
        "burst": "spot:NoSchedule",
    }
    for pool, taint in lost.items():
        assert f"The next Nodes of {pool} will not get {taint} from" in told
    assert told.count("The next Nodes of") == len(lost)


def test_off_eks_it_deletes_the_service_account_and_the_secret_that_install_made(scene, uninstall, waiting):
    flags = scene.deploy_off_eks()
    run = uninstall("--yes", *flags)
    assert (run.code, scene.left(), waiting.state) == (0, set(), "InService")
    assert "go with it: node-labeler:roles=worker" in run.err
    assert uninstall(*flags).code == 0


def test_off_eks_a_group_is_known_by_its_nodes_address_and_by_its_tags_name(sandbox, scene, uninstall):
    flags = scene.deploy_off_eks()
    serving = sandbox.group("serving", ELSEWHERE, hooked=False, roles="web")
    serving.launch().register(provider_id="k3s://serving")
    empty = sandbox.group("empty", ELSEWHERE, hooked=False, roles="web")
    uninstall("--yes", "--purge", *flags)
    assert serving.tags == empty.tags == ELSEWHERE


def test_nothing_that_install_did_not_make_is_deleted(sandbox, scene, uninstall):
    sns = sandbox.aws.client("sns")
    topic = sns.create_topic(Name=HOOK)["TopicArn"]
    flags = scene.deploy_off_eks(marked=False, AlarmTopicArn=topic)
    scene.add_bucket("sandbox/layer.zip", marked=False)

    assert uninstall("--yes", "--purge", *flags).code == 0

    assert (scene.keys(), scene.secrets()) == (["sandbox/layer.zip"], {scene.secret: []})
    assert sns.list_topics()["Topics"] == [{"TopicArn": topic}]
    assert (scene.has(service_account()), sandbox.stacks.deployed) == (True, None)


def test_the_bucket_stays_for_another_cluster_and_every_call_names_its_owner(sandbox, scene, uninstall):
    sandbox.deploy()
    scene.add_bucket("sandbox/layer.zip", "sandbox-2/layer.zip")
    assert (uninstall("--yes").code, scene.keys()) == (0, ["sandbox-2/layer.zip"])
    calls = [call for call in sandbox.aws.calls if call.action.startswith("s3:")]
    assert {call.request.headers.get("x-amz-expected-bucket-owner") for call in calls} == {"123456789012"}


def test_someone_with_no_right_to_the_bucket_is_warned_and_goes_on(sandbox, uninstall):
    sandbox.deploy()
    denial = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
    sandbox.aws.intercept("s3:*", lambda *_: HttpReply(403, denial))
    run = uninstall("--yes")
    assert (run.code, sandbox.stacks.deployed) == (0, None)
    assert "A bucket that install may have made could not be looked at" in run.err


def add_second_stack(sandbox, **parameters):
    sandbox.stacks.others.append(Deployment({"ClusterName": "sandbox", **parameters}, None, name="second"))


def test_for_terraform_it_does_all_but_the_last_step(sandbox, scene, uninstall, waiting):
    sandbox.stacks.deployed = None
    add_launch_function(sandbox)
    run = uninstall("--yes")
    assert (run.code, scene.left(), waiting.state) == (0, set(), "InService")
    assert [each for each in scene.writes() if each.startswith(("lambda:", "cloudformation:"))] == []
    assert "destroy the module" in run.text
    assert "destroy the module" in uninstall().text


@pytest.mark.parametrize("add_other", [add_launch_function, add_second_stack])
def test_beside_another_installation_only_the_stack_goes(sandbox, scene, uninstall, waiting, add_other):
    add_other(sandbox)
    run = uninstall("--yes", "--purge")
    assert (run.code, scene.writes()) == (0, ["cloudformation:DeleteStack"])
    assert (sandbox.stacks.deployed, "destroy the module" in run.text) == (None, False)

    again = uninstall("--yes", "--stack", HOOK)
    assert (again.code, scene.writes(), f"There is no stack {HOOK}." in again.err) == (0, [], True)


def test_beside_another_installation_a_run_that_stops_says_to_name_the_stack(sandbox, uninstall):
    sandbox.deploy()
    add_second_stack(sandbox)
    sandbox.aws.intercept("cloudformation:DeleteStack", faults.aws_error("AccessDenied"))
    assert f"again, with --cluster sandbox --stack {HOOK}." in uninstall("--yes").err


def test_a_stack_does_not_go_while_it_alone_answers_a_hook(sandbox, scene, uninstall, waiting):
    add_second_stack(sandbox, HookName="another")
    run = uninstall("--yes")
    assert (run.code, scene.writes()) == (1, [])
    assert f"Only this stack answers the hook {HOOK}, which is on gpu" in run.err
