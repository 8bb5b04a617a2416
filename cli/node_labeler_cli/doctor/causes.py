"""Tell each cause once, however many instances it holds up."""

from collections.abc import Iterator, Sequence

from node_labeler.reasons import Reason
from node_labeler_cli.preview.alike import alike_messages
from node_labeler_cli.preview.rows import Row


def causes(rows: Sequence[Row]) -> Iterator[tuple[list[Row], str]]:
    """Give the rows that share a cause, with its words. A wrong tag is left to the check of the tags."""
    wrongly_tagged = [row for row in rows if row.outcome.reason is Reason.INVALID_TAGS]
    if wrongly_tagged:
        yield wrongly_tagged, f"{Reason.INVALID_TAGS}. See Tags, above."
    for same in alike_messages(row for row in rows if row.outcome.reason is not Reason.INVALID_TAGS):
        yield same, f"{same[0].outcome.reason}. {same[0].explanation}"
