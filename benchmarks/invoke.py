"""`make invoke`: the built functions, run by Lambda's runtime with no setting but the cluster's name.

Tags on the cluster label one Node on its EC2 event, one on its hook's event, and one in a sweep.
"""

import sys
from pathlib import Path

from node_labeler_cli.sandbox import Sandbox, SandboxError
from node_labeler_cli.sandbox.artefact import sam_invoke
from node_labeler_cli.sandbox.fleet import SandboxInstance
from node_labeler_cli.sandbox.functions import SCHEDULED

TAINT = "dedicated=gpu:NoSchedule"


def invoke_both(sam: Path, build: Path) -> None:
    with Sandbox() as sandbox:

        def label(instance: SandboxInstance, function: str, cause: str, event: object) -> None:
            response = sam_invoke(sandbox, sam, build, function, event)
            roles, taints = instance.node.roles, instance.node.taints
            print(f"{function}, {cause}: {response.reason}, roles {sorted(roles)}, {instance.state}")
            if (roles, taints, instance.state) != ({"gpu"}, {TAINT}, "InService"):
                raise SandboxError(response.message)

        sandbox.tag_cluster(roles="@pool-name", taints=f"if:pool-name=gpu {TAINT}")
        group = sandbox.group("gpu", hooked=False)
        watched = group.launch()
        watched.register()
        label(watched, "LaunchFunction", "on the EC2 event", watched.running_event)

        group.hook()
        hooked = group.launch()
        hooked.register(gated=True)
        label(hooked, "LaunchFunction", "on the hook's event", hooked.event)

        missed = group.launch()
        missed.register(gated=True)
        label(missed, "SweepFunction", "after a lost event", SCHEDULED)


if __name__ == "__main__":
    try:
        invoke_both(Path(sys.argv[1]), Path(sys.argv[2]))
    except SandboxError as error:
        sys.exit(str(error))
