"""A preview as text, for a terminal. Its two long parts are in `text_rows.py` and `text_losses.py`."""

from collections.abc import Sequence

from rich.console import Console

from node_labeler.decide.plan import LONGEST
from node_labeler.reasons import HookState, printable
from node_labeler_cli.preview.model import Faults, Preview
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.stranded import way_out
from node_labeler_cli.preview.workloads.evictions import Eviction
from node_labeler_cli.render import sentences
from node_labeler_cli.render.text_losses import show_losses
from node_labeler_cli.render.text_rows import show_problems, show_rows, summarise_rows
from node_labeler_cli.terminal import count, line, prose

MOST_LINES = 40
MOST_STRANDED = 10
_DIFF_STYLES = {"+": "green", "-": "red"}


def show_plan(out: Console, preview: Preview, *, with_verdict: bool, unfold: bool) -> None:
    """Print all that `plan` reports."""
    if with_verdict:
        _show_verdict(out, preview, unfold)
    show_rows(out, preview.rows, unfold=unfold, keys=unfold or bool(preview.selection.instances))
    _show_faults(out, preview.faults, unfold)
    show_losses(out, preview.losses, unfold=unfold)
    _show_summary(out, [*summarise_rows(preview.rows), *_summarise_faults(preview.faults)])
    approvals = list(sentences.approval_lines(preview))
    for text in _section(out, "To approve this, set these tags", approvals, unfold=True):
        out.print(line(f"  {text}"))


def show_pending(out: Console, preview: Preview) -> None:
    """Print what `apply` is about to do."""
    show_rows(out, preview.rows, unfold=False, keys=False)
    show_losses(out, preview.losses)
    _show_summary(out, summarise_rows(preview.rows))
    if preview.selection.evict:
        _show_evictions(out, preview.evictions)


def show_applied(out: Console, written: Sequence[Row]) -> None:
    """Print how the rows that `apply` carried out have ended."""
    show_problems(out, [row for row in written if not row.outcome.reason.continues])
    nodes = sum(len(row.outcome.plans) for row in written)
    released = sum(row.outcome.hook is HookState.CONTINUED for row in written)
    out.print(line((f"Changed {count(nodes, 'Node')} and released {count(released, 'instance')}.", "bold")))


def _show_verdict(out: Console, preview: Preview, unfold: bool) -> None:
    out.print(line((sentences.headline(preview), "bold green" if preview.verdict.safe else "bold red")))
    prose(out, sentences.scope(preview), "dim")
    for text in _section(out, "Tags that change", list(sentences.edit_lines(preview)), unfold):
        out.print(line((f"  {printable(text, LONGEST)}", _DIFF_STYLES.get(text[0], ""))))
    for text in _section(out, "Unknown", sentences.unknown_lines(preview), unfold):
        prose(out, text, "yellow", indent=2)
    for text in _section(out, "Pools and their next Nodes", list(sentences.pool_lines(preview)), unfold):
        prose(out, text, indent=2)
    out.print()


def _show_faults(out: Console, faults: Faults, unfold: bool) -> None:
    for warning in faults.warnings:
        out.print()
        prose(out, f"Warning: {warning}", "yellow")
    for error in faults.errors:
        _show_fault(out, "InvalidTags", error)
    shown = faults.stranded if unfold else faults.stranded[:MOST_STRANDED]
    for node in shown:
        _show_fault(out, f"Node {node.name} is gated, and no running instance matches it", way_out(node))
    if folded := len(faults.stranded) - len(shown):
        prose(out, f"... and {folded:,} more such Nodes (--all lists them)", "dim")
    for alarm in faults.alarms:
        _show_fault(out, f"{alarm.name} is firing", alarm.description)


def _show_fault(out: Console, title: str, message: str) -> None:
    out.print()
    prose(out, title, "bold red")
    prose(out, message, indent=2)


def _summarise_faults(faults: Faults) -> list[str]:
    summary = []
    if faults.stranded:
        summary.append(f"{count(len(faults.stranded), 'gated Node')} with no instance.")
    if faults.alarms:
        summary.append(f"{count(len(faults.alarms), 'alarm')} firing.")
    if faults.errors:
        summary.append(f"{count(len(faults.errors), 'wrong tag')}.")
    return summary


def _show_summary(out: Console, summary: Sequence[str]) -> None:
    if summary:
        out.print()
        out.print(line((" ".join(summary), "bold")))


def _show_evictions(out: Console, doomed: Sequence[Eviction]) -> None:
    out.print()
    if not doomed:
        out.print("No pod would be evicted.")
        return
    out.print(
        line(
            (f"{count(len(doomed), 'pod')} would be evicted, whatever their disruption budgets.", "bold red")
        )
    )
    for each in doomed:
        delay = f" after {each.after_seconds} s" if each.after_seconds else ""
        out.print(line(f"  {each.pod}", (f"  from {each.node}{delay}", "dim")))


def _section(out: Console, title: str, lines: Sequence[str], unfold: bool) -> Sequence[str]:
    """Print the title if there are lines, and return those that are to follow it."""
    if lines:
        out.print()
        out.print(line((title, "bold")))
    if unfold or len(lines) <= MOST_LINES:
        return lines
    return [*lines[:MOST_LINES], f"... and {len(lines) - MOST_LINES:,} more (--all lists them)"]
