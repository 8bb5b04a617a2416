"""In a batch, a Node is deleted under the patch while another instance has yet to join."""

import threading

import pytest

from node_labeler_cli.sandbox import faults
from node_labeler_cli.sandbox.errors import wait_for
from node_labeler_cli.sandbox.functions import sqs_batch


@pytest.fixture
def proxy(sandbox):
    return sandbox.proxy()


def start_and_delete_under_the_patch(sandbox, proxy, victim, absent, **parameters):
    """Returns once launch has been told that the victim's Node is gone."""
    told = threading.Event()
    proxy.intercept("patch nodes", faults.first(lambda: sandbox.cluster.delete(victim.node_name)), times=1)
    proxy.intercept("get nodes", faults.then(told.set), times=1)
    run = sandbox.function("launch", **parameters).start(sqs_batch([victim.event, absent.event]))
    sandbox.wait_for_watch()
    victim.register()
    wait_for(told.is_set, "launch to look for the deleted Node")
    return run


def test_a_node_that_registers_again_is_labelled_without_waiting_for_the_rest(sandbox, proxy, gpu):
    victim, absent = gpu.launch_many(2)
    run = start_and_delete_under_the_patch(sandbox, proxy, victim, absent)
    victim.register()
    try:
        wait_for(lambda: victim.state == "InService", "the Node that registered again")
        assert not run.done()
    finally:
        absent.register()
    assert [result["reason"] for result in run.result().results] == ["Labeled"] * 2


def test_each_instance_gets_one_result_if_the_watch_then_fails(sandbox, proxy, gpu):
    victim, absent = gpu.launch_many(2)
    run = start_and_delete_under_the_patch(sandbox, proxy, victim, absent, WaitSeconds=20)
    proxy.intercept("watch nodes", faults.watch_expired)
    proxy.intercept("list nodes", faults.kube_status(403))
    proxy.cut_connections()
    assert sorted(result["instance"] for result in run.result().results) == sorted([victim.id, absent.id])
    assert {victim.state, absent.state} == {"Pending:Wait"}
