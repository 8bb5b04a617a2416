"""The product with its default settings, on a real kubelet, containerd, scheduler and controller manager.

Run these with `make kubelet`, which gives them the namespaces that they need.
"""

import json
import os
import socket
import tempfile
from concurrent.futures import wait
from datetime import timedelta
from itertools import product
from pathlib import Path

import pytest
from typer.testing import CliRunner

from node_labeler.model import KUBELET_LABELS, kubelet_may_set
from node_labeler_cli.check.rule import kubelet_refuses
from node_labeler_cli.main import app
from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.cluster import GATE_TAINT, PODS
from node_labeler_cli.sandbox.errors import wait_for
from tests.cli.check.test_rule import DOMAINS, NAMES, SUBDOMAINS
from tests.kubelet.machine import IMAGE, Machine

ROLE = "node-role.kubernetes.io/gpu"
TAINT = "dedicated=gpu:NoSchedule"
TOLERATIONS = [{"key": "dedicated", "operator": "Exists"}]
SECONDS_TO_READY = 5
"""How long after a Node registers its pod network starts, at the latest."""


@pytest.fixture(scope="module", autouse=True)
def confined():
    _, _, mapped_users = Path("/proc/self/uid_map").read_text().split()[:3]
    interfaces = [name for _, name in socket.if_nameindex()]
    if mapped_users != "1" or os.geteuid() != 0 or interfaces != ["lo"]:
        pytest.exit("A kubelet would change this machine. Run these tests with make kubelet.", 1)


@pytest.fixture(scope="module", autouse=True)
def scheduling(confined, running_sandbox):
    with running_sandbox.plane.scheduling():
        yield


@pytest.fixture
def boot(sandbox):
    machines = []

    def boot(instance):
        # The paths of sockets must be short, and tmp_path is not.
        machine = Machine(sandbox, instance, Path(tempfile.mkdtemp(dir="/var/lib")))
        machines.append(machine)
        machine.boot()
        return machine

    yield boot
    for machine in machines:
        machine.shut_down()
    # pytest shows these only if the test fails.
    machines[-1].print_logs()
    print(sandbox.cluster.kubectl("get", "nodes,pods,events"))


class Pods:
    def __init__(self, cluster):
        self._cluster = cluster

    def create(self, name, **spec):
        containers = [{"name": "app", "image": IMAGE, "imagePullPolicy": "Never"}]
        self._cluster.create_pod(
            name, containers=containers, hostNetwork=True, terminationGracePeriodSeconds=1, **spec
        )

    def status(self, name):
        return self._cluster.request("GET", f"{PODS}/{name}")["status"]

    def wait_until_tried(self, name):
        wait_for(lambda: "conditions" in self.status(name), f"the scheduler to try the pod {name}")

    def wait_until_running(self, name, machine):
        """Give the id of the pod's container."""
        machine.wait_for(lambda: self.status(name)["phase"] == "Running", f"the pod {name} to run")
        (container,) = self.status(name)["containerStatuses"]
        assert container["containerID"] in machine.running_containers()
        return container["containerID"]

    def restart_kubelet(self, machine):
        """Only the new kubelet can run a new pod, and it judges the older pods first."""
        machine.restart_kubelet()
        self.create("after-the-restart", tolerations=[{"operator": "Exists"}])
        self.wait_until_running("after-the-restart", machine)


@pytest.fixture
def pods(cluster):
    return Pods(cluster)


@pytest.fixture
def serve(sandbox, boot):
    """Launch an instance whose kubelet registers with the gate, and see it into service."""

    def serve(group):
        instance = group.launch()
        machine = boot(instance)
        machine.start_network()
        machine.start_kubelet(taints=[GATE_TAINT])
        assert instance.node.gated
        sandbox.function("launch")(instance.event)
        assert instance.state == "InService"
        return instance, machine

    return serve


def refused_keys(message):
    return set(message.partition("labels specified with --node-labels: [")[2].partition("]")[0].split())


def test_a_kubelet_that_asks_for_a_role_exits_and_the_same_role_arrives_from_a_tag(
    sandbox, cluster, boot, sweep
):
    instance = sandbox.group("gpu", roles="gpu", hooked=False).launch()
    machine = boot(instance)

    assert refused_keys(machine.refusal([f"{ROLE}="])) == {ROLE}
    assert cluster.nodes() == []

    machine.start_kubelet()
    assert instance.node.roles == set()
    sweep()
    assert instance.node.roles == {"gpu"}


def test_the_hook_is_completed_after_the_labels_and_a_pod_that_selects_the_role_runs(
    sandbox, cluster, gpu, boot, pods
):
    at_completion = []

    def look():
        at_completion.append([node.roles for node in cluster.nodes()])

    sandbox.aws.intercept("autoscaling:CompleteLifecycleAction", faults.first(look))
    pods.create("trainer", nodeSelector={ROLE: ""}, tolerations=TOLERATIONS)
    pods.wait_until_tried("trainer")

    instance = gpu.launch()
    run = sandbox.function("launch").start(instance.event)
    machine = boot(instance)
    machine.start_network()
    assert instance.state == "Pending:Wait"
    machine.start_kubelet()
    run.result(timeout=60)

    assert at_completion == [[{"gpu"}]]
    assert instance.state == "InService"
    pods.wait_until_running("trainer", machine)


def test_a_pod_that_does_not_tolerate_the_taint_never_lands_with_no_hook_and_no_gate(
    sandbox, cluster, boot, pods, sweep
):
    group = sandbox.group("gpu", roles="gpu", taints=TAINT, hooked=False)
    launch = sandbox.function("launch")
    pods.create("wrong")
    pods.wait_until_tried("wrong")

    for number in range(10):
        pods.create(f"right-{number}", tolerations=TOLERATIONS)
        instance = group.launch()
        run = launch.start(instance.running_event)
        machine = boot(instance)
        machine.start_kubelet()
        wait([run], timeout=SECONDS_TO_READY)
        machine.start_network()

        # The first pod shows that the Node takes pods. The second cannot be waiting out a back-off.
        pods.wait_until_running(f"right-{number}", machine)
        pods.create(f"wrong-{number}")
        pods.wait_until_tried(f"wrong-{number}")
        sweep()

        landed = {pod for pod, node in cluster.placements().items() if node == instance.node_name}
        assert landed == {f"right-{number}"}
        run.result(timeout=60)
        machine.shut_down()
        cluster.delete(instance.node_name)
        instance.terminate()


def test_a_restart_of_the_kubelet_undoes_nothing_and_the_gate_does_not_come_back(
    sandbox, cluster, serve, pods, sweep
):
    instance, machine = serve(sandbox.group("gpu", roles="gpu", labels="team=ml", taints=TAINT))
    pods.create("trainer", nodeSelector={ROLE: "", "team": "ml"}, tolerations=TOLERATIONS)
    container = pods.wait_until_running("trainer", machine)
    before = instance.node
    assert (before.roles, before.taints) == ({"gpu"}, {TAINT})
    assert before.markers

    pods.restart_kubelet(machine)

    for node in cluster.revisions(before):
        assert (node.labels, node.markers) == (before.labels, before.markers)
        assert node.annotations == before.annotations
        assert TAINT in node.taints
        assert not node.gated
    assert pods.wait_until_running("trainer", machine) == container
    cluster.clear_audit()
    sweep()
    assert "list nodes" in cluster.audit()
    assert "patch nodes" not in cluster.audit()


def test_after_a_label_is_lost_a_restart_stops_the_pods_that_the_preview_named_and_no_others(
    sandbox, serve, pods, sweep
):
    group = sandbox.group("gpu", roles="gpu batch")
    instance, machine = serve(group)
    sandbox.deploy()
    term = {"matchExpressions": [{"key": ROLE, "operator": "Exists"}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": term}]}
    specs = {
        "selects-it": {"nodeSelector": {ROLE: ""}},
        "requires-it": {"affinity": {"nodeAffinity": required}},
        "prefers-it": {"affinity": {"nodeAffinity": preferred}},
        "selects-another": {"nodeSelector": {"node-role.kubernetes.io/batch": ""}},
        "selects-nothing": {},
    }
    for name, spec in specs.items():
        pods.create(name, **spec)
    containers = {name: pods.wait_until_running(name, machine) for name in specs}

    def stopped():
        running = machine.running_containers()
        return {name for name, container in containers.items() if container not in running}

    def failed():
        return {name for name in specs if pods.status(name)["phase"] == "Failed"}

    plan = ["plan", "--cluster", "sandbox", "--group", "gpu", "--tag", "node-labeler:roles=batch"]
    preview = CliRunner().invoke(app, [*plan, "--format", "json"], catch_exceptions=False)
    named = {workload["name"] for workload in json.loads(preview.stdout)["workloads"]}
    assert named == {"selects-it", "requires-it"}

    tomorrow = sandbox.clock().date() + timedelta(days=1)
    group.tag(roles="batch", approve=f"until:{tomorrow} gpu")
    sweep()
    assert instance.node.roles == {"batch"}
    assert stopped() == set()

    pods.restart_kubelet(machine)
    # The kubelet reports a pod as failed only some time after it has stopped the container.
    machine.wait_for(lambda: failed() >= named, "the kubelet to fail the pods that the preview named")

    assert stopped() == named
    assert {name for name in specs if pods.status(name)["phase"] != "Running"} == named


def test_the_rule_for_a_kubelets_labels_agrees_with_the_kubelet_on_every_key(sandbox, boot):
    keys = {f"{sub}{domain}/{name}" for sub, domain, name in product(SUBDOMAINS, DOMAINS, NAMES)}
    keys |= {*KUBELET_LABELS, "kubernetes.io", "node-role.kubernetes.io", "plain"}
    allowed = set(filter(kubelet_may_set, keys))
    assert set() < allowed < keys
    instance = sandbox.instance()
    machine = boot(instance)

    refused = refused_keys(machine.refusal([f"{key}=v" for key in keys]))
    assert refused == keys - allowed
    assert refused == set(filter(kubelet_refuses, keys))

    # The API server has a rule of its own, so the kubelet must also get to register with the rest.
    machine.start_kubelet(labels=[f"{key}=v" for key in allowed])
    assert set(instance.node.labels) == allowed
