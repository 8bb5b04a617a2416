"""Show what `check` found: as text, as JSON, or as annotations for GitHub Actions."""

from node_labeler.reasons import printable
from node_labeler_cli.check.report import FileReport
from node_labeler_cli.options import CheckFormat
from node_labeler_cli.terminal import console, count, line, note, print_json, prose

LONGEST_LINE = 160
BEFORE_THE_LABEL = 60


def show_report(report: FileReport, output: CheckFormat) -> None:
    for path, error in report.unreadable:
        note(f"Error: cannot read {path}: {error.strerror}.", "red")
    match output:
        case CheckFormat.TEXT:
            _text(report)
        case CheckFormat.JSON:
            _json(report)
        case CheckFormat.GITHUB:
            _github(report)
    findings = count(len(report.findings), "finding")
    note(f"{count(report.files, 'file')}: {findings}, {len(report.unchecked):,} unchecked.")


def _text(report: FileReport) -> None:
    out = console()
    for path, each in report.findings:
        out.print(line((f"{path}:{each.line}:", "bold"), " ", (each.label, "bold red")))
        out.print(line((f"  {each.line} | ", "dim"), _around(each.source.strip().expandtabs(1), each.label)))
        prose(out, f"{each.why} {each.advice}", indent=2)
        for row in each.snippet.splitlines():
            out.print(line((f"    {row}", "green")))
        out.print()
    for path, why in report.unchecked:
        out.print(line((f"{path}: unchecked:", "yellow"), f" {why}"))


def _around(source: str, label: str) -> str:
    """Cut the line down to the label's surroundings, since base64 or minified JSON can fill a file."""
    if len(source) <= LONGEST_LINE:
        return source
    start = max(source.find(label) - BEFORE_THE_LABEL, 0)
    end = start + LONGEST_LINE
    shown = source[start:end]
    if start > 0:
        shown = "..." + shown
    if end < len(source):
        shown += "..."
    return shown


def _json(report: FileReport) -> None:
    findings = []
    for path, each in report.findings:
        findings.append(
            {"path": path, "line": each.line, "label": each.label, "fix": each.fix, "why": each.why}
        )
    unchecked = [{"path": path, "why": why} for path, why in report.unchecked]
    print_json({"findings": findings, "unchecked": unchecked})


def _github(report: FileReport) -> None:
    for path, each in report.findings:
        where = f"file={_property(path)},line={each.line},title={_property(each.label)}"
        print(f"::error {where}::{_message(f'{each.why} {each.fix}')}")
    for path, why in report.unchecked:
        print(f"::warning file={_property(path)},title=Unchecked::{_message(why)}")


def _message(text: str) -> str:
    return "%0A".join(printable(row).replace("%", "%25") for row in text.split("\n"))


def _property(text: str) -> str:
    return _message(text).replace(":", "%3A").replace(",", "%2C")
