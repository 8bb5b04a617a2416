"""The JSON fields that the commands and the functions give in real runs, as one line for each field.

An empty list shows no fields, so each scene is there to fill some of the lists.
"""

import json
from datetime import UTC, datetime, timedelta

from typer.testing import CliRunner

from estate import Estate
from node_labeler_cli.assets import ROOT
from node_labeler_cli.main import app
from node_labeler_cli.sandbox.account import CLUSTER
from node_labeler_cli.sandbox.control_plane import encode, kubeconfig
from node_labeler_cli.sandbox.functions import sqs_batch
from spellings import GATE, ROLE

DAEMON_SETS = "/apis/apps/v1/namespaces/default/daemonsets"
NOT_OURS = {"tags", "restore", "items"}
"""These fields hold a user's tags or Kubernetes' objects, whose keys we do not choose."""


def json_lines(sandbox):
    lines = set()
    for scene in (_reviews, _losses_and_faults, _enrolment, _offline_commands, _functions):
        for source, document in scene(sandbox):
            lines.update(f"json {source} {path}" for path in _paths(document))
        sandbox.reset()
    return sorted(lines)


def _paths(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, f"{path}[]")
    if isinstance(value, dict):
        for field, inner in value.items():
            yield f"{path}.{field}"
            if field not in NOT_OURS:
                yield from _paths(inner, f"{path}.{field}")


def _run(command, *arguments, stdin=""):
    result = CliRunner().invoke(
        app,
        [command, *arguments, "--format", "json"],
        input=stdin,
        env={"NODE_LABELER_CLUSTER": CLUSTER},
        catch_exceptions=False,
    )
    assert result.stdout, result.stderr
    return command, json.loads(result.stdout)


def _reviews(sandbox):
    estate = Estate(sandbox)
    for plan in ("add_role", "rename_role", "replace_group", "unknown_values"):
        yield _run("plan", "--terraform-plan", "-", stdin=estate.recorded(plan))


def _losses_and_faults(sandbox):
    estate, cluster = Estate(sandbox), sandbox.cluster
    estate.run_checkout()
    estate.web.tag(roles="frontend")
    estate.batch.tag(labels="tier=low")
    estate.system.tag(taints="drain:NoExecute")
    cluster.create_pod("evicted", nodeName=estate.instances[3].node_name)
    sandbox.tag_cluster({"node-labeler:taints:all": "all:NoSchedule"})
    cluster.register("stray", taints=[GATE])
    sandbox.stacks.set_alarm("ErrorsAlarm", "ALARM", "Read the log.")

    pod = {
        "containers": [{"name": "agent", "image": "agent"}],
        "nodeSelector": {f"{ROLE}web": ""},
        "tolerations": [{"operator": "Exists"}],
    }
    labels = {"app": "agent"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    cluster.request("POST", DAEMON_SETS, {"metadata": {"name": "agent"}, "spec": spec})
    try:
        yield _run("plan")
        yield _run("doctor")
        yield _run("apply", "--yes", "--evict")
    finally:
        cluster.request("DELETE", DAEMON_SETS)  # A reset of the sandbox leaves DaemonSets.


def _enrolment(sandbox):
    sandbox.deploy()
    sandbox.group("web", hooked=False)
    sandbox.group("api", hooked=False)
    yield _run("enroll", "web", "--role", "web")
    yield _run("enroll", "web", "api", "--role", "web")

    sandbox.group("gpu", roles="gpu")
    sandbox.group("control-plane")
    yield _run("enroll", "--all")
    yield _run("unenroll", "gpu")
    yield _run("unenroll", "--all")

    sandbox.group("gated", roles="gated", user_data=f"kubelet --register-with-taints={GATE}")
    yield _run("unenroll", "gated")
    yield _run("unenroll", "--all")


def _offline_commands(_):
    yield _run("manifests")
    yield _run("check", "-", "no-such-file", stdin=f"kubelet --node-labels={ROLE}gpu=")


def _functions(sandbox):
    group = sandbox.group("gpu", roles="gpu")
    first, second = group.launch_many(2)
    first.register()
    second.register()
    yield "launch", sandbox.function("launch")(sqs_batch([first.event, "not an event"])).raw
    yield "sweep", sandbox.function("sweep")().raw

    plane = sandbox.plane
    pair = plane.authority.client("node-labeler", "node-labeler", datetime.now(UTC) + timedelta(days=30))
    user = {"client-certificate-data": encode(pair.certificate), "client-key-data": encode(pair.key)}
    parameters = sandbox.off_eks(kubeconfig(plane.url, plane.authority.certificate, user))
    probe = json.loads((ROOT / "events/probe.json").read_text())
    yield "launch", sandbox.function("launch", **parameters)(probe).raw
