import gc
import os
import subprocess
from datetime import timedelta
from unittest import mock

import pytest
from botocore.loaders import Loader
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from node_labeler_cli.sandbox import Sandbox, binaries
from simulation import Simulation

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws on the constants of whichever modules happen to be loaded. The examples would then
# depend on the order of the tests, and it has no setting to turn that off.
mock.patch.object(providers, "_get_local_constants", providers.Constants).start()


def pytest_collection_finish():
    """Left alone, the collector takes over half of a client's set-up, walking moto and AWS's API models."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def shared_api_models():
    """Each boto3 session would parse the models again, and every command and every reset makes one."""
    loader = Loader()
    paths = list(loader.search_paths)

    def shared(_):
        loader.search_paths[:] = paths  # Each session appends boto3's own folder.
        return loader

    with mock.patch("botocore.session.create_loader", shared):
        yield


@pytest.hookimpl(tryfirst=True)  # The marks must be on before `-m` reads them.
def pytest_collection_modifyitems(items):
    for item in items:
        if {"running_sandbox", "layer"} & set(item.fixturenames):
            item.add_marker(pytest.mark.server)
    # The longest tests start first, so that no worker is left running one alone at the end.
    items.sort(
        key=lambda item: not item.path.name.endswith(("_promises.py", "test_playground.py", "test_demo.py"))
    )


@pytest.fixture(scope="session")
def running_sandbox(shared_api_models):
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def sandbox(running_sandbox):
    yield running_sandbox
    running_sandbox.reset()


@pytest.fixture
def cluster(sandbox):
    return sandbox.cluster


@pytest.fixture
def gpu(sandbox):
    """A hooked group that asks for one role and one taint."""
    return sandbox.group("gpu", roles="gpu", taints="dedicated=gpu:NoSchedule")


@pytest.fixture
def launch(sandbox):
    """Invoke a cold launch function, which by default looks for the Node once instead of waiting."""
    return lambda event, **parameters: sandbox.function("launch", **{"WaitSeconds": 0, **parameters})(event)


@pytest.fixture
def sweep(sandbox):
    """Run one sweep, cold."""
    return lambda **parameters: sandbox.function("sweep", **parameters)()


@pytest.fixture
def tags_stay_fresh(monkeypatch):
    """For tests that count reads. However slow the machine is, tags never grow old."""
    monkeypatch.setattr("node_labeler.decide.subject.FRESH", timedelta.max)


@pytest.fixture
def quick_retries(monkeypatch):
    """For faults that never heal: the same attempts, without the pauses between them."""
    monkeypatch.setattr("node_labeler.timing.random.uniform", lambda low, high: 0.001)


@pytest.fixture
def shell(sandbox, tmp_path):
    """Run a script with the real AWS CLI, on the sandbox, in an empty folder."""

    def run(script):
        path = f"{binaries.find('aws').parent}:{os.environ['PATH']}"
        done = subprocess.run(
            ["sh", "-e"],
            input=script,
            env=os.environ | {"PATH": path},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr

    return run


@pytest.fixture
def world():
    world = Simulation()
    world.group("gpu", roles="gpu", taints="dedicated=gpu:NoSchedule")
    return world
