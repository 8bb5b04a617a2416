"""Check each file, and report in the format asked for."""

from collections.abc import Sequence, Set

from node_labeler.reasons import printable
from node_labeler_cli.check.files import read_paths
from node_labeler_cli.check.findings import Finding, check_content
from node_labeler_cli.options import CheckFormat
from node_labeler_cli.render.output import console, count, line, note, print_json, prose

Findings = list[tuple[str, Finding]]
Unchecked = list[tuple[str, str]]


def run_check(paths: Sequence[str], output: CheckFormat, allowed: Set[str], *, strict: bool) -> int:
    findings: Findings = []
    unchecked: Unchecked = []
    files, unread = 0, False
    for path, content in read_paths(paths):
        if isinstance(content, OSError):
            unchecked.append((path, f"it cannot be read: {content.strerror}"))
            note(f"Error: cannot read {path}: {content.strerror}.", "red")
            unread = True
            continue
        files += 1
        checked = check_content(content, allowed)
        findings += [(path, finding) for finding in checked.findings]
        unchecked += [(path, why) for why in checked.unchecked]

    report = {CheckFormat.TEXT: _text, CheckFormat.JSON: _json, CheckFormat.GITHUB: _github}[output]
    report(findings, unchecked)
    note(f"{count(files, 'file')}: {count(len(findings), 'finding')}, {len(unchecked):,} unchecked.")
    return 2 if unread else int(bool(findings or (strict and unchecked)))


def _text(findings: Findings, unchecked: Unchecked) -> None:
    out = console()
    for path, each in findings:
        out.print(line((f"{path}:{each.line}:", "bold"), " ", (each.label, "bold red")))
        out.print(line((f"  {each.line} | ", "dim"), _around(each.source.strip().expandtabs(1), each.label)))
        prose(out, f"{each.why} {each.advice}", indent=2)
        for row in each.snippet.splitlines():
            out.print(line((f"    {row}", "green")))
        out.print()
    for path, why in unchecked:
        out.print(line((f"{path}: unchecked:", "yellow"), f" {why}"))


def _around(source: str, label: str) -> str:
    """Cut the line down to the label's surroundings, since base64 or minified JSON can fill a file."""
    start = max(source.find(label) - 60, 0) if len(source) > 160 else 0
    end = start + 160
    return ("..." if start else "") + source[start:end] + ("..." if len(source) > end else "")


def _json(findings: Findings, unchecked: Unchecked) -> None:
    found = [{"path": p, "line": f.line, "label": f.label, "fix": f.fix, "why": f.why} for p, f in findings]
    print_json({"findings": found, "unchecked": [{"path": path, "why": why} for path, why in unchecked]})


def _github(findings: Findings, unchecked: Unchecked) -> None:
    for path, each in findings:
        where = f"file={_property(path)},line={each.line},title={_property(each.label)}"
        print(f"::error {where}::{_message(f'{each.why} {each.fix}')}")
    for path, why in unchecked:
        print(f"::warning file={_property(path)},title=Unchecked::{_message(why)}")


def _message(text: str) -> str:
    return "%0A".join(printable(row).replace("%", "%25") for row in text.split("\n"))


def _property(text: str) -> str:
    return _message(text).replace(":", "%3A").replace(",", "%2C")
