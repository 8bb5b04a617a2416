"""What an edit to some groups' tags would take from serving Nodes, for commands that are about to make it."""

from collections.abc import Mapping

from node_labeler.decide.consent import NO_CONSENT
from node_labeler.reasons import Failure
from node_labeler_cli.commands.plan import open_cluster
from node_labeler_cli.errors import CannotRun, for_operator
from node_labeler_cli.options import Where
from node_labeler_cli.preview.edits import TagEdit, with_group_edits
from node_labeler_cli.preview.losses import Losses, find_losses, nodes_once_swept
from node_labeler_cli.session.inventory import Inventory


def preview_losses(where: Where, edits: Mapping[str, TagEdit]) -> Losses:
    """Count what these Auto Scaling groups' Nodes would lose once the edits are made. Nothing is written.

    Raises `CannotRun` if the cluster cannot be read.
    """
    try:
        _, labeler, _ = open_cluster(where)
        inventory = Inventory(labeler)
    except Failure as failure:
        raise CannotRun(for_operator(failure)) from None
    rows = inventory.rows(NO_CONSENT, snapshot=with_group_edits(inventory.snapshot, edits))
    edited = [row for row in rows if row.outcome.group in edits]
    return find_losses(labeler.api, edited, nodes_once_swept(inventory.snapshot, rows))
