"""Check one file's content, and give its findings."""

from collections.abc import Set
from dataclasses import dataclass, replace

from node_labeler.tags.keys import is_ours
from node_labeler_cli.check.fixes import Fixer
from node_labeler_cli.check.flags import TAINTS_FLAG
from node_labeler_cli.check.scan import scan


@dataclass(frozen=True)
class Finding:
    line: int
    label: str
    why: str
    """What would happen."""
    advice: str
    snippet: str = ""
    source: str = ""

    @property
    def fix(self) -> str:
        return f"{self.advice} {self.snippet}".rstrip()


@dataclass(frozen=True)
class Checked:
    findings: list[Finding]
    unchecked: list[str]
    has_gate: bool


def check_content(content: bytes, allowed: Set[str] = frozenset()) -> Checked:
    judge, text = scan(content, allowed)
    lines, fixer = text.split("\n"), Fixer(text if judge.refused else "", judge.tags_seen, allowed)
    findings = [
        Finding(each.line, each.key, each.effect.value, *fixer.fix(each), source=lines[each.line - 1])
        for each in sorted(judge.refused.values(), key=lambda each: each.line)
    ]
    for (line, key), message in judge.wrong_tags.items():
        why = "The labeler would hold the instance." if is_ours(key) else "The Node would not get these."
        if key == TAINTS_FLAG:
            why = "This flag replaces the earlier one, so the Node would register without those taints."
        findings.append(Finding(line, key, why, message, source=lines[line - 1]))
    if judge.holds_secrets:
        findings = [replace(each, source=each.label) for each in findings]
    return Checked(sorted(findings, key=lambda each: each.line), list(judge.unchecked), judge.has_gate)
