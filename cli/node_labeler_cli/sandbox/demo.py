"""The demo, which shows the labeler's main job on the sandbox."""

import subprocess
import sys
import textwrap
from itertools import groupby

from rich.console import Console

from node_labeler_cli.sandbox.account import CLUSTER, terraform_name
from node_labeler_cli.sandbox.cluster import NOT_READY, ApiRefusal
from node_labeler_cli.sandbox.errors import SandboxError
from node_labeler_cli.sandbox.fleet import SandboxInstance
from node_labeler_cli.sandbox.functions import Function
from node_labeler_cli.sandbox.sandbox import Sandbox


class Story:
    def __init__(self, sandbox: Sandbox, console: Console) -> None:
        self._sandbox = sandbox
        self._console = console
        self._steps = 0

    def tell(self) -> None:
        sandbox = self._sandbox
        functions = [sandbox.process("launch") for _ in range(3)]
        sweep = sandbox.process("sweep")

        self._step("A kubelet tries to give itself a role")
        try:
            sandbox.cluster.register("ip-10-0-0-9.ec2.internal", labels={"node-role.kubernetes.io/gpu": ""})
        except ApiRefusal as refusal:
            self._say(str(refusal), "red")

        self._step("A tagged group launches three instances")
        group = sandbox.group("gpu", roles="gpu", taints="dedicated=gpu:NoSchedule", hooked=False)
        self._say("  ".join(f"{key}={value}" for key, value in group.tags.items()), "cyan")
        instances = [group.launch(address=f"10.0.1.{host}") for host in (11, 12, 13)]
        self._say(f"EC2 reports that they run: {' '.join(instance.id for instance in instances)}", "dim")

        self._step("The launch function waits for their Nodes, and labels each as it registers")
        runs = [
            function.start(instance.running_event)
            for function, instance in zip(functions, instances, strict=True)
        ]
        sandbox.wait_for_watch(len(instances))
        for instance, run in zip(instances, runs, strict=True):
            instance.register()
            run.result()
            sandbox.cluster.taint(instance.node_name, remove=NOT_READY)  # The node controller's part.
        self._kubectl("get", "nodes")
        self._kubectl("describe", "nodes", grep="Taints")

        self._step("In a group with the hook, a mistyped taint holds an instance until it is mended")
        self._hold_and_release(functions[0], sweep)

        self._step("The first group's tag is edited, and the next sweep reaches its running Nodes")
        group.tag(roles="gpu inference")
        sweep()
        self._kubectl("get", "nodes", "--no-headers")

        self._step("Before a role is taken away, a preview names the workload that needs it")
        selector, tolerations = (
            {"node-role.kubernetes.io/inference": ""},
            [{"key": "dedicated", "operator": "Exists"}],
        )
        nodes = [instance.node_name for instance in instances]
        sandbox.cluster.place_deployment("recommender", nodes, nodeSelector=selector, tolerations=tolerations)
        self._preview("--group", "gpu", "--tag", "node-labeler:roles=gpu")

        self._step("Someone deletes the group's tags by mistake, and the brake stops the loss")
        tags = group.tags
        group.untag(*tags)
        stopped = next(each for each in sweep().results if each["instance"] == instances[0].id)
        self._say(f"{stopped['reason']}: {stopped['message']}", "yellow")
        self._kubectl("get", "nodes", "--no-headers")
        group.tag(tags)

        self._step("One tag on the cluster gives three untagged pools their names as roles")
        names = self._add_pools()
        sandbox.tag_cluster(roles="@pool-name")
        self._say("node-labeler:roles=@pool-name", "cyan")
        sweep()
        self._kubectl("get", "nodes", "--no-headers", *names)

    def _hold_and_release(self, launch: Function, sweep: Function) -> None:
        group = self._sandbox.group("batch", taints="dedicated=batch:NoShedule")
        instance = group.launch(address="10.0.1.14")
        self._sandbox.cluster.taint(instance.register().name, remove=NOT_READY)
        response = launch(instance.event)
        self._say(f"{response.reason}: {response.message}", "yellow")
        self._show_state(instance)

        group.tag(taints="dedicated=batch:NoSchedule")
        self._say(f"node-labeler:taints={group.tags['node-labeler:taints']}", "cyan")
        sweep()
        self._show_state(instance)

    def _add_pools(self) -> list[str]:
        """Give each kind of pool one serving Node, and return the Nodes' names."""
        sandbox = self._sandbox
        managed = sandbox.node_group(terraform_name("system"), {"Team": "Platform"}, hooked=False)
        eksctl = sandbox.group("eksctl-ingress-NodeGroup", hooked=False)
        owned = {f"kubernetes.io/cluster/{CLUSTER}": "owned"}
        eksctl.tag({"alpha.eksctl.io/nodegroup-name": "ingress", "Team": "Edge", **owned}, propagate=True)
        karpenter = {"karpenter.sh/nodepool": "burst", **owned}
        pools = {
            f"the managed node group {managed.name}": managed.launch(address="10.0.2.11"),
            "the eksctl group ingress": eksctl.launch(address="10.0.2.12"),
            "the Karpenter NodePool burst": sandbox.instance(karpenter, address="10.0.2.13"),
        }
        for pool, instance in pools.items():
            sandbox.cluster.taint(instance.register().name, remove=NOT_READY)
            self._say(f"{instance.node_name} is in {pool}.", "dim")
        return [instance.node_name for instance in pools.values()]

    def _step(self, title: str) -> None:
        self._steps += 1
        self._print(f"{self._steps}. {title}", "bold")

    def _show_state(self, instance: SandboxInstance) -> None:
        taints = " ".join(sorted(instance.node.taints))
        style = "green" if instance.state == "InService" else "yellow"
        self._say(f"{instance.state}: {instance.id}, whose Node has the taint {taints}", style)

    def _kubectl(self, *arguments: str, grep: str = "") -> None:
        shown = f"$ kubectl {' '.join(arguments)}"
        if grep:
            shown += f" | grep {grep} | uniq -c"
        self._say(shown, "dim")
        lines = self._sandbox.cluster.kubectl(*arguments).splitlines()
        if grep:
            matching = [line for line in lines if grep in line]
            lines = [f"{len(list(repeats)):7} {line}" for line, repeats in groupby(matching)]
        self._print(textwrap.indent("\n".join(lines), "   "))

    def _preview(self, *edit: str) -> None:
        self._sandbox.deploy()
        arguments = ["plan", "--cluster", CLUSTER, *edit, "--format", "markdown"]
        self._say(f"$ node-labeler {' '.join(arguments)}", "dim")
        # The demo may be part of another program, so `sys.argv[0]` need not be the command.
        command = [sys.executable, "-c", "from node_labeler_cli.main import app; app()"]
        done = subprocess.run([*command, *arguments], capture_output=True, text=True)
        if not done.stdout:
            raise SandboxError(done.stderr.strip())
        verdict, *lines = (line for line in done.stdout.splitlines() if line and not line.startswith("```"))
        self._say(verdict.strip("*"), "bold red")
        for line in lines:
            self._print(
                f"   {line.removeprefix('#### ')}", {"#": "bold", "-": "red", "+": "green"}.get(line[0])
            )

    def _say(self, text: str, style: str) -> None:
        lines = textwrap.wrap(
            text, min(self._console.width, 100) - 3, break_on_hyphens=False, break_long_words=False
        )
        self._print(textwrap.indent("\n".join(lines), "   "), style)

    def _print(self, text: str, style: str | None = None) -> None:
        self._console.print(text, style=style, markup=False, highlight=False, emoji=False, soft_wrap=True)
