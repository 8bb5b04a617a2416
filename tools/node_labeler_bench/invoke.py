"""`make invoke`: both built functions, run by Lambda's runtime, each label a Node and complete its hook."""

import sys
from pathlib import Path

from node_labeler_sandbox import Sandbox, SandboxError
from node_labeler_sandbox.artefact import sam_invoke
from node_labeler_sandbox.functions import SCHEDULED


def invoke_both(sam: Path, build: Path) -> None:
    with Sandbox() as sandbox:
        group = sandbox.group("gpu", roles="gpu", taints="dedicated=gpu:NoSchedule")
        for function in ("LaunchFunction", "SweepFunction"):
            instance = group.launch()
            instance.register(gated=True)
            event = instance.event if function == "LaunchFunction" else SCHEDULED
            response = sam_invoke(sandbox, sam, build, function, event)
            node = instance.node
            print(f"{function}: {response.reason}, roles {sorted(node.roles)}, {instance.state}")
            if (node.roles, node.taints, instance.state) != (
                {"gpu"},
                {"dedicated=gpu:NoSchedule"},
                "InService",
            ):
                raise SandboxError(response.message)


if __name__ == "__main__":
    try:
        invoke_both(Path(sys.argv[1]), Path(sys.argv[2]))
    except SandboxError as error:
        sys.exit(str(error))
