"""Keep the sandbox running as a small live account: instances join, events arrive, and sweeps run."""

import shlex
import sys
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from node_labeler.tags.autoscaler import PREFIX as TEMPLATE_PREFIX
from node_labeler_cli.sandbox import binaries
from node_labeler_cli.sandbox.account import CLUSTER, HOOK
from node_labeler_cli.sandbox.cluster import NOT_READY, ApiRefusal
from node_labeler_cli.sandbox.errors import SandboxError
from node_labeler_cli.sandbox.fleet import SandboxInstance
from node_labeler_cli.sandbox.functions import SCHEDULED, Function
from node_labeler_cli.sandbox.sandbox import Sandbox

SWEEP_SECONDS = 10

_BANNER = f"""
The playground stays up until you press Ctrl-C. Its cluster is called sandbox, and
node-labeler is installed there. Its pools, one of which has a held instance, are
listed in docs/getting-started.md#the-playground. New instances join by
themselves, and a sweep runs every {SWEEP_SECONDS} s. In another terminal, paste this:

"""


def play(sandbox: Sandbox) -> None:
    """Runs until interrupted."""
    sandbox.deploy()
    launch, sweep = sandbox.process("launch"), sandbox.process("sweep")
    _undo_the_demos_cluster_tag(sandbox, sweep)
    sandbox.group("web", {f"kubernetes.io/cluster/{CLUSTER}": "owned"}, hooked=False)
    discovery = {"k8s.io/cluster-autoscaler/enabled": "true", f"k8s.io/cluster-autoscaler/{CLUSTER}": "owned"}
    sandbox.group("ci", discovery, roles="ci", hooked=False)
    _add_serving_group(sandbox)
    _add_spot_instance(sandbox)
    sandbox.group("reports", labels="team:finance").launch()
    delivered, next_sweep = len(sandbox.aws.lifecycle.events), 0.0
    joined: set[str] = set()
    print(_BANNER + _environment(sandbox), flush=True)
    with suppress(KeyboardInterrupt):
        while True:
            with sandbox.aws.backend():
                members = list(sandbox.aws.lifecycle.members.values())
                events = sandbox.aws.lifecycle.events[delivered:]
            for member in members:
                instance = SandboxInstance(sandbox.aws, sandbox.cluster, member.instance)
                with suppress(ApiRefusal):  # It had joined, or gone, already.
                    if member.instance.state == "terminated" and instance.id in joined:
                        joined.remove(instance.id)
                        sandbox.cluster.delete(instance.node_name)
                    elif member.instance.state == "running" and instance.id not in joined:
                        joined.add(instance.id)
                        instance.register()
                        _invoke(sandbox, launch, instance.running_event)
                        sandbox.cluster.taint(instance.node_name, remove=NOT_READY)
            for event in events:
                if event["detail"]["LifecycleHookName"] == HOOK:
                    _invoke(sandbox, launch, event)
            delivered += len(events)
            if time.monotonic() > next_sweep:
                _invoke(sandbox, sweep, SCHEDULED)
                next_sweep = time.monotonic() + SWEEP_SECONDS
            time.sleep(0.2)


def _invoke(sandbox: Sandbox, function: Function, event: object) -> None:
    """A function goes with its stack. As in Lambda, one that fails does not bring the account down."""
    if sandbox.stacks.deployed is None:
        return
    try:
        function(event)
    except SandboxError as error:
        print(error, file=sys.stderr, flush=True)


def _undo_the_demos_cluster_tag(sandbox: Sandbox, sweep: Function) -> None:
    """Take away the roles that the tag gave, so that the reader can give them again."""
    tomorrow = sandbox.clock().date() + timedelta(days=1)
    sandbox.untag_cluster("node-labeler:roles")
    sandbox.tag_cluster(approve=f"until:{tomorrow} batch system ingress burst")
    sweep()
    sandbox.untag_cluster("node-labeler:approve")


def _add_serving_group(sandbox: Sandbox) -> None:
    """Add a group as a cluster has them before a trial, with kubelet labels and Cluster Autoscaler's tags."""
    tags = {
        f"kubernetes.io/cluster/{CLUSTER}": "owned",
        f"{TEMPLATE_PREFIX}label/team": "shop",
        f"{TEMPLATE_PREFIX}taint/dedicated": "shop:NoSchedule",
    }
    for instance in sandbox.group("shop", tags, hooked=False).launch_many(3):
        node = instance.register(labels={"team": "shop"}, taints=["dedicated=shop:NoSchedule"])
        sandbox.cluster.taint(node.name, remove=NOT_READY)


def _add_spot_instance(sandbox: Sandbox) -> None:
    tags = {f"kubernetes.io/cluster/{CLUSTER}": "owned", "karpenter.sh/nodepool": "burst"}
    sandbox.cluster.taint(sandbox.instance(tags, spot=True).register().name, remove=NOT_READY)


def _environment(sandbox: Sandbox) -> str:
    tools = sandbox.folder / "bin"
    tools.mkdir()
    for program in (binaries.find("kubectl"), binaries.find("aws"), Path(sys.argv[0]).resolve()):
        (tools / program.name).symlink_to(program)
    variables = sandbox.operator_environment | {"NODE_LABELER_CLUSTER": CLUSTER, "AWS_PAGER": ""}
    return "\n".join(
        [
            "unset $(env | grep -o '^AWS_[A-Z0-9_]*')",
            *(f"export {name}={shlex.quote(value)}" for name, value in variables.items()),
            f'export PATH={shlex.quote(str(tools))}:"$PATH"',
        ]
    )
