import pytest

from simulation import Simulation


@pytest.fixture
def world():
    world = Simulation()
    world.group("gpu", roles="gpu", taints="dedicated=gpu:NoSchedule")
    return world
