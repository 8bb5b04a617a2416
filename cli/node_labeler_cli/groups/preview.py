"""What an edit to some groups' tags would take from serving Nodes, for commands that are about to make it."""

from collections.abc import Mapping

from node_labeler.reasons import Failure
from node_labeler_cli.errors import CannotRun, for_operator
from node_labeler_cli.options import Where
from node_labeler_cli.preview.build import build_preview
from node_labeler_cli.preview.edits import TagEdit, propose_for_groups
from node_labeler_cli.preview.losses import Losses
from node_labeler_cli.preview.selection import Selection
from node_labeler_cli.session.session import Session


def preview_losses(where: Where, edits: Mapping[str, TagEdit]) -> Losses:
    """Count what these Auto Scaling groups' Nodes would lose once the edits are made. Nothing is written.

    Raises `CannotRun` if the cluster cannot be read.
    """
    session = Session(where)
    try:
        session.connect()
        reading = session.read(Selection(groups=list(edits)))
    except Failure as failure:
        raise CannotRun(for_operator(failure)) from None
    return build_preview(reading, propose_for_groups(edits, reading), session.details).losses
