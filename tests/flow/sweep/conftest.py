from datetime import timedelta

import pytest


@pytest.fixture
def serving(gpu, launch):
    """An instance of the gpu group, labelled and in service."""
    instance = gpu.launch()
    instance.register()
    assert launch(instance.event).reason == "Labeled"
    return instance


@pytest.fixture
def dated(sandbox):
    """Make the value of an approve tag for these items. It holds until tomorrow."""
    return lambda items: f"until:{sandbox.clock().date() + timedelta(days=1)} {items}"
