"""Show what `doctor`'s checks found, as text or as JSON."""

from dataclasses import asdict

from rich.console import Console

from node_labeler_cli.doctor.diagnosis import CheckResult, CheckStatus, Diagnosis
from node_labeler_cli.terminal import count, line, note, prose

MOST_SHOWN = 10

_INDENT = 6
_MARKS = {
    CheckStatus.OK: ("ok", "green"),
    CheckStatus.WARN: ("warn", "yellow"),
    CheckStatus.FAIL: ("FAIL", "bold red"),
    CheckStatus.SKIP: ("skip", "dim"),
    CheckStatus.UNKNOWN: ("?", "yellow"),
}
_ENDINGS = {CheckStatus.FAIL: "failed", CheckStatus.WARN: "warned", CheckStatus.UNKNOWN: "could not be made"}


def diagnosis_json(diagnosis: Diagnosis) -> dict[str, object]:
    checks = []
    for result in diagnosis.results:
        problems = [asdict(problem) for problem in result.problems]
        checks.append(
            {"check": result.name, "status": result.status, "problems": problems, "why": result.why}
        )
    return {"checks": checks}


def show_diagnosis(out: Console, diagnosis: Diagnosis) -> None:
    for result in diagnosis.results:
        _show_result(out, result)
    _show_summary(out, diagnosis)


def _show_summary(out: Console, diagnosis: Diagnosis) -> None:
    """End with what needs attention, since the top of a long list scrolls away."""
    lines = []
    for status, ending in _ENDINGS.items():
        titles = [result.title for result in diagnosis.results if result.status is status]
        if titles:
            lines.append((f"{count(len(titles), 'check')} {ending}: {'; '.join(titles)}.", _MARKS[status][1]))
    if lines:
        out.print()
    for text, style in lines:
        prose(out, text, style)


def note_unknown_checks(diagnosis: Diagnosis) -> None:
    """Give each cause once, since one cluster that cannot be read stops many checks."""
    causes = [result.why for result in diagnosis.results if result.status is CheckStatus.UNKNOWN]
    for cause in dict.fromkeys(causes):
        note(f"Could not make every check: {cause}", "red")


def _show_result(out: Console, result: CheckResult) -> None:
    mark, style = _MARKS[result.status]
    out.print(line((mark.ljust(_INDENT), style), result.title))
    if result.status is CheckStatus.SKIP:
        prose(out, f"({result.why})", "dim", _INDENT)
    elif result.why and result.status is not CheckStatus.UNKNOWN:
        prose(out, result.why, "dim", _INDENT)

    for problem in result.problems[:MOST_SHOWN]:
        prose(out, problem.cause, indent=_INDENT)
        if problem.fix:
            prose(out, f"Fix: {problem.fix}", "cyan", _INDENT)
    hidden = len(result.problems) - MOST_SHOWN
    if hidden > 0:
        prose(out, f"... and {hidden:,} more (--format json lists them)", "dim", _INDENT)
