"""The whole command on EKS: what it writes, in which order, and what a second run does."""


def test_one_command_takes_an_empty_account_to_labelled_nodes(sandbox, no_rbac_yet, install):
    instance = sandbox.group("gpu", roles="gpu", hooked=False).launch()
    instance.register()
    run = install()
    assert run.code == 0
    assert sandbox.cluster.node(instance.node_name).roles == {"gpu"}
    assert "installed and healthy" in run.text
    assert "Next: to see what each Node gets and why, run node-labeler plan --cluster sandbox" in run.text
