import pytest


@pytest.fixture
def serving(gpu, launch):
    """An instance of the gpu group, labelled and in service."""
    instance = gpu.launch()
    instance.register()
    assert launch(instance.event).reason == "Labeled"
    return instance
