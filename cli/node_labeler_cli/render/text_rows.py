"""The part of the text that shows the rows: a table of instances, then the changes, then the problems."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console

from node_labeler.decide.identity import without_names
from node_labeler.decide.plan import LONGEST, Change
from node_labeler.own_keys import belongs_in_ledger
from node_labeler.reasons import Reason, printable
from node_labeler_cli.preview.alike import alike, alike_messages, subject_of, where_they_are
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.render.sentences import sides_of
from node_labeler_cli.render.text_losses import MOST_ORDINARY
from node_labeler_cli.terminal import count, line, prose

FOLD_OVER = 5
FOLD_TO = 2
MANY_BLOCKS = 12
"""Above this number, similar rows are folded together even if they are in different groups."""


class _Cells(NamedTuple):
    """One line of the table."""

    instance: str
    group: str
    node: str
    state: str
    reason: str


_HEADINGS = _Cells("INSTANCE", "GROUP", "NODE", "HOOK STATE", "REASON")
_GAP = 2
_SIGN_STYLES = {"=": "cyan", "-": "red", "+": "green"}
_WAITS = {Reason.NEEDS_APPROVAL: "needing approval", Reason.NODE_NOT_READY: "not Ready yet"}
"""These reasons mean an intended wait, so they are not counted as problems."""


def summarise_rows(rows: Sequence[Row]) -> list[str]:
    """Return a sentence that counts what is pending, or none if there are no rows."""
    if not rows:
        return []
    totals = {
        "to change": sum(bool(row.outcome.plans) for row in rows),
        "to release": sum(row.to_release for row in rows),
    }
    for reason, what in _WAITS.items():
        totals[what] = sum(row.outcome.reason is reason for row in rows)
    totals["in trouble"] = sum(row.is_problem and row.outcome.reason not in _WAITS for row in rows)
    pending = ", ".join(f"{number:,} {what}" for what, number in totals.items() if number)
    return [f"{count_rows(rows)}: {pending or 'nothing to do'}."]


def count_rows(rows: Sequence[Row]) -> str:
    hosts = sum(row.is_host for row in rows)
    numbers = {"instance": len(rows) - hosts, "host": hosts}
    return " and ".join(count(number, noun) for noun, number in numbers.items() if number)


def show_rows(out: Console, rows: Sequence[Row], *, unfold: bool, keys: bool) -> None:
    """With `keys`, also list the keys that need no change, each with its source."""
    if not rows:
        out.print("No instance has a Node in this cluster, or waits on its hook.")
        return
    _show_table(out, rows, unfold)
    if keys:
        for same in alike(filter(_in_place, rows), _in_place):
            _heading(out, f"{subject_of(same)}, already in place")
            _with_reasons(out, [(f"    {text}", "", why) for text, why in _in_place(same[0])])
    _show_changes(out, rows, "", lambda row: row.outcome.changes, unfold)
    _show_changes(out, rows, ", once approved", lambda row: row.braked, unfold)
    _show_changes(out, rows, ", with --trust-instance-tags", lambda row: row.decision.withheld, unfold)
    show_problems(out, rows)


def _show_changes(
    out: Console, rows: Sequence[Row], when: str, changes_of: Callable[[Row], Sequence[Change]], unfold: bool
) -> None:
    """Print each set of changes once, under the rows that share it."""
    for same in alike(filter(changes_of, rows), lambda row: tuple(changes_of(row))):
        _heading(out, subject_of(same) + when)
        _diff(out, changes_of(same[0]), unfold)


def _heading(out: Console, text: str) -> None:
    out.print()
    out.print(line((text, "bold")))


def show_problems(out: Console, rows: Sequence[Row]) -> None:
    for same in alike_messages(row for row in rows if row.is_problem):
        first = same[0]
        out.print()
        prose(out, f"{subject_of(same)}: {first.outcome.reason}", f"bold {_style(first)}")
        prose(out, first.explanation, indent=2)

    # Warnings that differ only in the names of instances and Nodes are shown once.
    warnings = {}
    for row in rows:
        for warning in row.outcome.warnings:
            warnings[without_names(warning)] = warning
    for warning in warnings.values():
        out.print()
        prose(out, f"Warning: {warning}", "yellow")


def _show_table(out: Console, rows: Sequence[Row], unfold: bool) -> None:
    blocks = alike(rows, lambda row: (row.outcome.group, row.is_host, _status(row)))
    if len(blocks) > MANY_BLOCKS and not unfold:
        blocks = alike(rows, _status)

    lines = [_HEADINGS]
    for block in blocks:
        lines += map(_cells, _visible(block, unfold))
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    # Names are never cut, so where five columns do not fit, the three that a block shares become its heading.
    if sum(widths) + _GAP * (len(widths) - 1) <= out.width:
        _show_wide(out, blocks, widths, unfold)
    else:
        _show_narrow(out, blocks, widths, unfold)


def _show_wide(out: Console, blocks: list[list[Row]], widths: Sequence[int], unfold: bool) -> None:
    out.print(line((_padded(_HEADINGS, widths).rstrip(), "bold")))
    for block in blocks:
        reason = _cells(block[0]).reason
        for row in _visible(block, unfold):
            out.print(line(_padded(_cells(row)[:-1], widths), (reason, _style(block[0]))))
        _show_folded(out, block, unfold, indent="")


def _show_narrow(out: Console, blocks: list[list[Row]], widths: Sequence[int], unfold: bool) -> None:
    for block in blocks:
        shared = _cells(block[0])
        state = f"  {shared.state}  " if block[0].state else "  "
        out.print(line((shared.reason, _style(block[0])), state, (where_they_are(block), "bold")))
        for cells in map(_cells, _visible(block, unfold)):
            out.print(line(f"  {_padded([cells.instance], widths)}{cells.node}"))
        _show_folded(out, block, unfold, indent="  ")


def _visible(block: list[Row], unfold: bool) -> list[Row]:
    if unfold or len(block) <= FOLD_OVER:
        return block
    return block[:FOLD_TO]


def _show_folded(out: Console, block: list[Row], unfold: bool, *, indent: str) -> None:
    if folded := len(block) - len(_visible(block, unfold)):
        out.print(
            line(indent, (f"... and {folded:,} more in {where_they_are(block)} (--all lists them)", "dim"))
        )


def _padded(texts: Sequence[str], widths: Sequence[int]) -> str:
    padded = ""
    for text, width in zip(texts, widths, strict=False):
        padded += text + " " * (width + _GAP - cell_len(text))
    return padded


def _status(row: Row) -> tuple[str, str]:
    cells = _cells(row)
    return cells.state, cells.reason


def _cells(row: Row) -> _Cells:
    instance = "(host)" if row.is_host else row.instance
    texts = instance, row.outcome.group, row.outcome.node, row.state, _reason(row)
    return _Cells(*(printable(text or "-") for text in texts))


def _reason(row: Row) -> str:
    """Word what has not happened yet as pending, though its reason is named for how it will end."""
    reason = row.outcome.reason
    if row.is_problem or not row.to_do:
        return reason.value
    if reason is Reason.LABELED:
        return "Change pending"
    step = "change" if row.outcome.plans else "release"
    return f"{reason.value}, {step} pending"


def _style(row: Row) -> str:
    if row.is_problem:
        return "yellow" if row.outcome.reason in _WAITS else "red"
    if row.to_do:
        return "yellow"
    return "green" if row.outcome.reason is Reason.UP_TO_DATE else "dim"


def _in_place(row: Row) -> tuple[tuple[str, str], ...]:
    """List each key that the tags ask for and the Node has, beside the tag that asks for it."""
    decision = row.decision
    if not (decision.desired and decision.nodes):
        return ()
    changing = {change.entry.slot for change in [*row.outcome.changes, *row.waiting]}
    in_place = []
    for slot, wish in sorted(decision.desired.wishes.items()):
        present = decision.nodes[0].entry(slot)
        if present is None or slot in changing:
            continue
        if wish.any_value or present == wish.entry:
            in_place.append((f"{wish.entry.kind} {present}", f"{wish.owner} tag {wish.tag}"))
    return tuple(in_place)


def _diff(out: Console, changes: Sequence[Change], unfold: bool) -> None:
    ordinary = [each for each in changes if not each.after and belongs_in_ledger(each.entry.slot)]
    folded = set() if unfold else set(ordinary[MOST_ORDINARY:])
    lines = []
    for change in changes:
        if change in folded:
            continue
        for sign, entry in sides_of(change):
            lines.append((f"  {sign} {entry.kind} {entry}", _SIGN_STYLES[sign], change.why))
    _with_reasons(out, lines)
    if folded:
        rest = f"{count(len(folded), 'more removal')} of ordinary labels and annotations"
        out.print(line((f"  ... and {rest} (plan --all lists them)", "dim")))


def _with_reasons(out: Console, lines: Sequence[tuple[str, str, str]]) -> None:
    lines = [(printable(text, LONGEST), style, printable(why, LONGEST)) for text, style, why in lines]
    # One long annotation must not push every other line's reason out of its column.
    fitting = [len(text) for text, _, why in lines if len(text) + 3 + len(why) <= out.width]
    width = max(fitting, default=0) + 3
    for text, style, why in lines:
        if len(text) < width and width + len(why) <= out.width:
            out.print(line((text.ljust(width), style), (why, "dim")))
        elif len(text) + 3 + len(why) <= out.width:
            out.print(line((text, style), (f"   {why}", "dim")))
        else:
            out.print(line((text, style)))
            out.print(line((f"      {why}", "dim")))
