"""`node-labeler manifests`: print the RBAC, and the admission policy of the gate."""

from typing import Annotated

from typer import Option

from node_labeler_cli import options as opt
from node_labeler_cli.exits import plain_errors
from node_labeler_cli.options import Format, PolicyVersion


def manifests(
    gate: Annotated[
        str | None,
        Option(
            metavar="SELECTOR",
            help="Also print the admission policy that puts the gate (a startup taint) on new Nodes "
            "that match this label selector.",
        ),
    ] = None,
    api_version: Annotated[
        PolicyVersion,
        Option(
            help="The API version of the admission policy. Use v1 on Kubernetes 1.36 or later, "
            "and v1beta1 on earlier versions."
        ),
    ] = PolicyVersion.V1,
    output: opt.Output = Format.TEXT,
    reader: Annotated[
        bool,
        Option(
            "--reader",
            help="Print the RBAC that plan and doctor need, for the group node-labeler-readers, "
            "in place of the functions' RBAC.",
        ),
    ] = False,
) -> None:
    """Print the Kubernetes manifests that the labeler needs.

    These are its RBAC rules and, with --gate, the admission policy that gates new Nodes.

    \b
    Examples:
      node-labeler manifests | kubectl apply -f -
      node-labeler manifests --reader | kubectl apply -f -
      node-labeler manifests --gate 'eks.amazonaws.com/nodegroup in (gpu,batch)'
    """
    # These are imported only now, so that --help stays quick.
    from node_labeler_cli.package.manifests import functions_rbac, gate_policy, reader_rbac
    from node_labeler_cli.render.quoting import to_yaml
    from node_labeler_cli.terminal import print_json

    with plain_errors():
        documents = reader_rbac() if reader else functions_rbac()
        if gate is not None:
            documents += gate_policy(gate, api_version)
        if output is Format.JSON:
            print_json({"apiVersion": "v1", "kind": "List", "items": documents})
        else:
            print(to_yaml(*documents), end="")
