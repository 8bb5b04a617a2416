"""A preview as one comment for a pull request.

All text from outside goes into code blocks, where Markdown makes no link, mention or HTML of it.
"""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from node_labeler.decide.plan import Change
from node_labeler.reasons import printable
from node_labeler.tags.facts import pool_facts
from node_labeler_cli.preview.model import Preview
from node_labeler_cli.preview.rows import Row
from node_labeler_cli.preview.steps import Harm, Step
from node_labeler_cli.render import sentences
from node_labeler_cli.render.output import count

SECTION = 5_500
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
        _section("Pools that come and go", _wrapped(sentences.pool_lines(preview))),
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
    texts, room = [printable(printable(each), LONGEST_LINE) for each in lines], SECTION - 2 * LONGEST_LINE
    shown = [text for text in texts if (room := room - len(text) - 1) >= 0]
    if not shown:
        return ""
    body = "\n".join(shown)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", body)), default=0))
    rest = len(texts) - len(shown)
    more = f"\n\nThis leaves out {count(rest, 'line')}. `--format json` has everything." if rest else ""
    return f"#### {title}\n\n{fence}{language}\n{body}\n{fence}{more}"


def _wrapped(paragraphs: Iterable[str]) -> Iterator[str]:
    for text in map(printable, paragraphs):
        yield from textwrap.wrap(
            text, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )


def _pools(preview: Preview, steps: Sequence[Step]) -> Iterator[str]:
    """List each pool's changes as a diff, with how many Nodes each reaches and what it waits for."""
    waiting = {(row.key, change.entry.slot) for row in preview.rows for change in row.braked}
    pools: dict[str, dict[tuple[Change, str], list[Step]]] = defaultdict(lambda: defaultdict(list))
    for step in steps:
        withheld = step.change in step.row.decision.withheld
        waits = not withheld and (step.row.key, step.change.entry.slot) in waiting
        notes = {
            "not approved": step.needs_approval and not waits,
            "approved": step.harm and step.approved,
            "waits for approval": waits,
            "waits for apply --evict": step.harm is Harm.EVICTION,
            "waits for apply --trust-instance-tags": withheld,
        }
        said = "".join(f", {note}" for note, holds in notes.items() if holds)
        pools[_pool(step.row)][step.change, said].append(step)
    for pool, changes in sorted(pools.items()):
        addresses = {
            x for same in changes.values() for x in preview.addresses_behind(same[0].row, same[0].change)
        }
        yield f"  {pool}" + (f", by {' and '.join(sorted(addresses))}" if addresses else "")
        for (change, said), same in changes.items():
            sides = {"=": change.after} if change.verb == "adopt" else {"-": change.before, "+": change.after}
            reach = f"({count(len(same), 'Node')}{said})"
            yield from (f"{sign}   {x.kind} {x}   {reach}" for sign, x in sides.items() if x)


def _pool(row: Row) -> str:
    if not (subject := row.subject):
        return "hosts outside EC2"
    tags = subject.group.tags if subject.group else subject.instance.tags
    return pool_facts(row.outcome.group or "", tags)["pool"] or "instances in no pool"
