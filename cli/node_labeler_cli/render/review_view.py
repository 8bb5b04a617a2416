"""Put a review into words. The terminal and the Markdown comment say the same things."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from rich.console import Console

from node_labeler.decide.plan import LONGEST
from node_labeler.reasons import printable
from node_labeler_cli.preview.review import Review
from node_labeler_cli.render.output import count, line, prose

MOST_LINES = 40


def headline(review: Review) -> str:
    if review.previews and review.proposal.is_empty:
        return "Safe to merge: the plan changes no tag that matters to this cluster's Nodes."
    return review.verdict.headline("merge" if review.previews else "sweep")


def scope(review: Review) -> str:
    where = ", on the selected instances" if review.selection.instances else ""
    if not review.previews:
        return f"This covers only what node-labeler's live tags ask for{where}."
    text = f"This covers only what the change does to node-labeler's tags{where}."
    already = review.already
    if already.errors or any(step.needs_approval for step in already.steps):
        text += " What was already wrong or waiting is shown, and does not count."
    return text


def edit_lines(review: Review) -> Iterator[str]:
    """List the edits as a diff, under the source and the address of each."""
    for (source, address), edits in groupby(review.proposal.edits, attrgetter("source", "address")):
        yield f"  {review.title(source)}" + (f", by {address}" if address else "")
        live = review.live_tags(source)
        for edit in edits:
            if edit.key in live:
                yield f"-   {edit.key}={live[edit.key]}"
            if edit.value is not None:
                yield f"+   {edit.key}={edit.value}"


def unknown_lines(review: Review) -> list[str]:
    return [f"{each.address}: {each.why}" for each in review.proposal.unknown]


def pool_lines(review: Review) -> Iterator[str]:
    """Say which pools go, and what the Nodes of the new and the empty ones will get."""
    for each in review.proposal.deletions:
        verb, nodes = "replaces" if each.replaced else "deletes", count(len(review.nodes_of(each)), "Node")
        yield f"{each.address} {verb} the {review.title(each.source)}, so its {nodes} would go."
    for new in review.new_nodes:
        gets = ", ".join(f"{entry.kind} {entry}" for entry in new.gets) or "no label and no taint"
        yield f"{new.group} has no Node yet. Its Nodes will get: {gets}."


def approval_lines(review: Review) -> Iterator[str]:
    for source, approvals in groupby(review.approvals, attrgetter("source")):
        yield f"On the {review.title(source)}:"
        yield from (f"  {each.key}={each.value}" for each in approvals)


def show_review(out: Console, review: Review, *, unfold: bool) -> None:
    out.print(line((headline(review), "bold green" if review.verdict.safe else "bold red")))
    prose(out, scope(review), "dim")
    styles = {"+": "green", "-": "red"}
    for text in _section(out, "Tags that change", list(edit_lines(review)), unfold):
        out.print(line((f"  {printable(text, LONGEST)}", styles.get(text[0], ""))))
    for text in _section(out, "Unknown", unknown_lines(review), unfold):
        prose(out, text, "yellow", indent=2)
    for text in _section(out, "Pools that come and go", list(pool_lines(review)), unfold):
        prose(out, text, indent=2)
    out.print()


def show_approvals(out: Console, review: Review) -> None:
    for text in _section(out, "To approve this, set these tags", list(approval_lines(review)), unfold=True):
        out.print(line(f"  {text}"))


def _section(out: Console, title: str, lines: Sequence[str], unfold: bool) -> Sequence[str]:
    """Print the title if there are lines, and return those that are to follow it."""
    if lines:
        out.print()
        out.print(line((title, "bold")))
    if unfold or len(lines) <= MOST_LINES:
        return lines
    return [*lines[:MOST_LINES], f"... and {len(lines) - MOST_LINES:,} more (--all lists them)"]
