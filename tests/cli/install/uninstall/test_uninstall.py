def test_it_terminates_nothing(sandbox, cli, gpu, serving):
    waiting = gpu.launch()
    waiting.register(gated=True)
    assert cli("uninstall", "--yes").code == 0
    assert (waiting.state, waiting.node.gated, sandbox.stacks.deployed) == ("InService", False, None)
