"""The part of the text that shows the rows: a table of instances, then the changes, then the problems."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console

from node_labeler.decide.identity import without_names
from node_labeler.decide.plan import LONGEST, Change
from node_labeler.own_keys import belongs_in_ledger
from node_labeler.reasons import Reason, printable
from node_labeler.tags.facts import NODE_POOL_TAG
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.render.output import count, line, prose
from node_labeler_cli.render.text_losses import MOST_ORDINARY

FOLD_OVER = 5
FOLD_TO = 2
MANY_BLOCKS = 12
"""Above this number, similar rows are folded together even if they are in different groups."""

_HEADINGS = ("INSTANCE", "GROUP", "NODE", "HOOK STATE", "REASON")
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
    blocks = alike(rows, lambda row: (row.outcome.group, row.is_host, *_cells(row)[3:]))
    if len(blocks) > MANY_BLOCKS and not unfold:
        blocks = alike(rows, lambda row: _cells(row)[3:])
    _table(out, blocks, unfold)
    for same in alike(filter(_in_place, rows), _in_place) if keys else []:
        out.print()
        out.print(line((f"{subject_of(same)}, already in place", "bold")))
        _with_reasons(out, [(f"    {text}", "", why) for text, why in _in_place(same[0])])
    changing = [row for row in rows if row.outcome.changes]
    for same in alike(changing, lambda row: tuple(row.outcome.changes)):
        out.print()
        out.print(line((subject_of(same), "bold")))
        _diff(out, same[0].outcome.changes, unfold)
    for same in alike((row for row in rows if row.braked), lambda row: tuple(row.braked)):
        out.print()
        out.print(line((f"{subject_of(same)}, once approved", "bold")))
        _diff(out, same[0].braked, unfold)
    for same in alike((row for row in rows if row.decision.withheld), lambda row: row.decision.withheld):
        out.print()
        out.print(line((f"{subject_of(same)}, with --trust-instance-tags", "bold")))
        _diff(out, same[0].decision.withheld, unfold)
    show_problems(out, rows)


def show_problems(out: Console, rows: Sequence[Row]) -> None:
    for same in alike_messages(row for row in rows if row.is_problem):
        out.print()
        prose(
            out,
            f"{subject_of(same)}: {same[0].outcome.reason}",
            f"bold {_style(same[0]) if same[0].outcome.reason in _WAITS else 'red'}",
        )
        prose(out, same[0].explanation, indent=2)
    warnings = {without_names(warning): warning for row in rows for warning in row.outcome.warnings}
    for warning in warnings.values():
        out.print()
        prose(out, f"Warning: {warning}", "yellow")


def alike(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> list[list[Row]]:
    blocks = defaultdict(list)
    for row in rows:
        blocks[key(row)].append(row)
    return list(blocks.values())


def alike_messages(rows: Iterable[Row]) -> list[list[Row]]:
    return alike(rows, lambda row: (row.outcome.group, without_names(row.explanation)))


def subject_of(same: Sequence[Row]) -> str:
    first = same[0]
    more = f" and {len(same) - 1:,} more" if len(same) > 1 else ""
    if all(row.is_host for row in same):
        return f"{first.outcome.node}{more} outside EC2"
    return f"{first.instance or first.outcome.node}{more} in {_groups(same)}"


def _groups(rows: Sequence[Row]) -> str:
    names = {row.outcome.group or _node_pool(row) or "no group" for row in rows}
    return names.pop() if len(names) == 1 else count(len(names), "group")


def _node_pool(row: Row) -> str | None:
    name = row.subject.instance.tags.get(NODE_POOL_TAG) if row.subject else None
    return name and f"the NodePool {name}"


def _table(out: Console, blocks: list[list[Row]], unfold: bool) -> None:
    shown = [block if unfold or len(block) <= FOLD_OVER else block[:FOLD_TO] for block in blocks]
    cells = [_HEADINGS, *(_cells(row) for block in shown for row in block)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    # Names are never cut, so where five columns do not fit, the three that a block shares become its heading.
    wide = sum(widths) + 2 * (len(widths) - 1) <= out.width

    def padded(texts: Sequence[str]) -> str:
        return "".join(
            text + " " * (width + 2 - cell_len(text)) for text, width in zip(texts, widths, strict=False)
        )

    if wide:
        out.print(line((padded(_HEADINGS).rstrip(), "bold")))
    for block, visible in zip(blocks, shown, strict=True):
        *_, state, reason = _cells(block[0])
        styled = (reason, _style(block[0]))
        if not wide:
            out.print(
                line(
                    styled,
                    f"  {state}  " if block[0].state else "  ",
                    (_groups(block), "bold"),
                )
            )
        for texts in map(_cells, visible):
            out.print(line(padded(texts[:4]), styled) if wide else line(f"  {padded(texts[:1])}{texts[2]}"))
        if folded := len(block) - len(visible):
            rest = f"... and {folded:,} more in {_groups(block)} (--all lists them)"
            out.print(line("" if wide else "  ", (rest, "dim")))


def _cells(row: Row) -> tuple[str, ...]:
    reason = row.outcome.reason.value + (" (to do)" if row.to_do and not row.is_problem else "")
    texts = (
        "(host)" if row.is_host else row.instance,
        row.outcome.group,
        row.outcome.node,
        row.state,
        reason,
    )
    return tuple(printable(text or "-") for text in texts)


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
    present = {slot: decision.nodes[0].entry(slot) for slot in decision.desired.wishes}
    changing = {change.entry.slot for change in [*row.outcome.changes, *row.waiting]}
    return tuple(
        (f"{wish.entry.kind} {present[slot]}", f"{wish.owner} tag {wish.tag}")
        for slot, wish in sorted(decision.desired.wishes.items())
        if slot not in changing and present[slot] and (wish.any_value or present[slot] == wish.entry)
    )


def _diff(out: Console, changes: Sequence[Change], unfold: bool) -> None:
    ordinary = [each for each in changes if not each.after and belongs_in_ledger(each.entry.slot)]
    folded = set() if unfold else set(ordinary[MOST_ORDINARY:])
    shown = (change for change in changes if change not in folded)
    _with_reasons(
        out, [(f"  {sign} {text}", style, each.why) for each in shown for sign, text, style in _sides(each)]
    )
    if folded:
        rest = f"{count(len(folded), 'more removal')} of ordinary labels and annotations"
        out.print(line((f"  ... and {rest} (plan --all lists them)", "dim")))


def _with_reasons(out: Console, lines: Sequence[tuple[str, str, str]]) -> None:
    lines = [(printable(text, LONGEST), style, printable(why, LONGEST)) for text, style, why in lines]
    # One long annotation must not push every other line's reason out of its column.
    width = max((len(text) for text, _, why in lines if len(text) + 3 + len(why) <= out.width), default=0) + 3
    for text, style, why in lines:
        if len(text) < width and width + len(why) <= out.width:
            out.print(line((text.ljust(width), style), (why, "dim")))
        elif len(text) + 3 + len(why) <= out.width:
            out.print(line((text, style), (f"   {why}", "dim")))
        else:
            out.print(line((text, style)))
            out.print(line((f"      {why}", "dim")))


def _sides(change: Change) -> Iterator[tuple[str, str, str]]:
    kind = change.entry.kind
    if change.verb == "adopt":
        yield "=", f"{kind} {change.entry}", "cyan"
        return
    if change.before:
        yield "-", f"{kind} {change.before}", "red"
    if change.after:
        yield "+", f"{kind} {change.after}", "green"
