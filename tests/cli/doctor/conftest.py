import pytest


@pytest.fixture
def stack(sandbox, gpu, launch):
    """A healthy installation."""
    instance = gpu.launch()
    instance.register()
    launch(instance.event)
    deployed = sandbox.deploy()
    deployed.launch_function = lambda: sandbox.function("launch")
    return deployed
