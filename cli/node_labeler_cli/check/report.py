"""Check every file under some paths, and gather what was found."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field

from node_labeler_cli.check.files import read_paths
from node_labeler_cli.check.findings import Finding, check_content


@dataclass
class FileReport:
    """Each item of a list starts with the path that it is about."""

    files: int = 0
    """How many files were read."""
    findings: list[tuple[str, Finding]] = field(default_factory=list)
    unchecked: list[tuple[str, str]] = field(default_factory=list)
    unreadable: list[tuple[str, OSError]] = field(default_factory=list)

    def exit_code(self, *, strict: bool) -> int:
        if self.unreadable:
            return 2
        if self.findings or (strict and self.unchecked):
            return 1
        return 0


def check_paths(paths: Sequence[str], allowed: Set[str]) -> FileReport:
    report = FileReport()
    for path, content in read_paths(paths):
        if isinstance(content, OSError):
            report.unchecked.append((path, f"it cannot be read: {content.strerror}"))
            report.unreadable.append((path, content))
            continue
        report.files += 1
        checked = check_content(content, allowed)
        report.findings += [(path, finding) for finding in checked.findings]
        report.unchecked += [(path, why) for why in checked.unchecked]
    return report
