"""An offline AWS account and a real Kubernetes control plane, for the demo, the tests and the benchmarks.

with Sandbox() as sandbox:
    instance = sandbox.group("gpu", roles="gpu").launch()
    instance.register()
    sandbox.function("launch")(instance.event)
    assert instance.state == "InService"
"""

from node_labeler_cli.sandbox.errors import SandboxError
from node_labeler_cli.sandbox.sandbox import Sandbox

__all__ = ["Sandbox", "SandboxError"]
