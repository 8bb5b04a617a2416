"""A preview as one comment for a pull request.

All text from outside goes into code blocks, where Markdown makes no link, mention or HTML of it.
"""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from node_labeler.decide.plan import Change
from node_labeler.model import Slot
from node_labeler.reasons import printable
from node_labeler.tags.facts import pool_facts
from node_labeler_cli.preview.model import Preview
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.steps import Harm, Step
from node_labeler_cli.render import sentences
from node_labeler_cli.terminal import count

SECTION = 5_000
"""No section is longer than this, which keeps the comment under the 65,536 characters that GitHub takes."""
LONGEST_LINE = 450
WIDTH = 100


def comment(preview: Preview) -> str:
    caused, losses, already = preview.caused, preview.losses, preview.already
    workloads = [sentences.describe(each) for each in losses.workloads or ()]
    if losses.workloads_unread:
        workloads.append(f"They were not checked. {losses.workloads_unread}")
    warnings = list(preview.faults.warnings)
    for row in preview.rows:
        warnings += row.outcome.warnings
    sections = [
        _section("Wrong tags", _wrapped(caused.errors)),
        _section("Unknown", _wrapped(sentences.unknown_lines(preview))),
        _section("Nodes", _pools(preview, caused.steps), "diff"),
        _section("Losses on next Nodes", _wrapped(sentences.next_loss_lines(losses))),
        _section("Pools and their next Nodes", _wrapped(sentences.pool_lines(preview))),
        _section("Workloads", _wrapped(workloads)),
        _section("To approve this, set these tags", sentences.approval_lines(preview)),
        _section("Tags that change", sentences.edit_lines(preview), "diff"),
        _section("Warnings", _wrapped(dict.fromkeys(warnings))),
        _section("Already wrong", _wrapped(already.errors)),
        _section("Already pending", _pools(preview, already.steps), "diff"),
    ]
    return "\n\n".join(
        [f"**{sentences.headline(preview)}**", *filter(None, sections), sentences.scope(preview)]
    )


def _section(title: str, lines: Iterable[str], language: str = "text") -> str:
    """Return the lines as a code block under the title, or "" if there are none."""
    texts = [printable(printable(each), LONGEST_LINE) for each in lines]
    shown = _as_many_as_fit(texts)
    if not shown:
        return ""
    body = "\n".join(shown)
    # The fence is longer than any run of backticks inside it, so no text can close it.
    longest_run = max(map(len, re.findall("`+", body)), default=0)
    fence = "`" * max(3, longest_run + 1)
    section = f"#### {title}\n\n{fence}{language}\n{body}\n{fence}"
    if rest := len(texts) - len(shown):
        section += f"\n\nThis leaves out {count(rest, 'line')}. `--format json` has everything."
    return section


def _as_many_as_fit(texts: Sequence[str]) -> list[str]:
    # Each of the two fences may be as long as a line.
    room = SECTION - 2 * LONGEST_LINE
    shown = []
    for text in texts:
        room -= len(text) + 1
        if room < 0:
            break
        shown.append(text)
    return shown


def _wrapped(paragraphs: Iterable[str]) -> Iterator[str]:
    for text in map(printable, paragraphs):
        yield from textwrap.wrap(
            text, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )


def _pools(preview: Preview, steps: Sequence[Step]) -> Iterator[str]:
    """List each pool's changes as a diff, with how many Nodes each reaches and what it waits for."""
    braked: set[tuple[str, Slot]] = set()
    for row in preview.rows:
        braked.update((row.key, change.entry.slot) for change in row.braked)
    pools: dict[str, dict[tuple[Change, str], list[Step]]] = defaultdict(lambda: defaultdict(list))
    for step in steps:
        notes = _notes(step, is_braked=(step.row.key, step.change.entry.slot) in braked)
        pools[_pool(step.row)][step.change, notes].append(step)

    for pool, changes in sorted(pools.items()):
        addresses: set[str] = set()
        for same in changes.values():
            addresses.update(preview.addresses_behind(same[0].row, same[0].change))
        by = f", by {' and '.join(sorted(addresses))}" if addresses else ""
        yield f"  {pool}{by}"
        for (change, notes), same in changes.items():
            for sign, entry in sentences.sides_of(change):
                yield f"{sign}   {entry.kind} {entry}   ({count(len(same), 'Node')}{notes})"


def _notes(step: Step, *, is_braked: bool) -> str:
    """Say whether the step is approved, and what it waits for."""
    withheld = step.change in step.row.decision.withheld
    waits = is_braked and not withheld
    notes = ""
    if step.needs_approval and not waits:
        notes += ", not approved"
    if step.harm and step.approved:
        notes += ", approved"
    if waits:
        notes += ", waits for approval"
    if step.harm is Harm.EVICTION:
        notes += ", waits for apply --evict"
    if withheld:
        notes += ", waits for apply --trust-instance-tags"
    return notes


def _pool(row: Row) -> str:
    if not (subject := row.subject):
        return "hosts outside EC2"
    tags = subject.group.tags if subject.group else subject.instance.tags
    return pool_facts(row.outcome.group or "", tags)["pool"] or "instances in no pool"
