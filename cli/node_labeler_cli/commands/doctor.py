"""`node-labeler doctor`: make every check, and show the list."""

import typer

from node_labeler_cli import options as opt
from node_labeler_cli.exits import plain_errors
from node_labeler_cli.options import Format, Where


def doctor(
    cluster: opt.Cluster = None,
    output: opt.Output = Format.TEXT,
    stack: opt.Stack = None,
    profile: opt.Profile = None,
    region: opt.Region = None,
    kubeconfig: opt.Kubeconfig = None,
    context: opt.Context = None,
    vpc_id: opt.VpcId = None,
    read_cluster_tags: opt.ReadClusterTags = None,
) -> None:
    """Find what is wrong with an installation, and say how to fix it.

    It checks the stack, its access to the cluster, the hooks, every group's tags, the nodes' IAM roles and
    any stuck instances. If a group's Nodes do not appear, it also checks that group's user data.

    This command changes nothing. If you may invoke the launch function, it does so once, to check what that
    function can reach.

    \b
    Examples:
      node-labeler doctor --cluster prod
    """
    # These are imported only now, so that --help loads neither boto3 nor kubernetes.
    from node_labeler_cli.doctor.examine import examine, refuse_unknown_cluster
    from node_labeler_cli.doctor.patient import Patient
    from node_labeler_cli.render.diagnosis import diagnosis_json, note_unknown_checks, show_diagnosis
    from node_labeler_cli.session.session import Session
    from node_labeler_cli.terminal import console, note, print_json

    where = Where(cluster, stack, profile, region, kubeconfig, context, vpc_id, read_cluster_tags)
    with plain_errors():
        session = Session(where)
        refuse_unknown_cluster(session)
        note("Checking the installation and its function...")
        diagnosis = examine(Patient(session))
        if output is Format.JSON:
            print_json(diagnosis_json(diagnosis))
        else:
            show_diagnosis(console(), diagnosis)
        note_unknown_checks(diagnosis)
    raise typer.Exit(diagnosis.exit_code)
