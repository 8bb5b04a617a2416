"""What the checks found, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from node_labeler_cli.doctor.problems import Problem


class CheckStatus(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"
    SKIP = "skip"
    """The check does not apply here."""
    UNKNOWN = "unknown"
    """Something that the check needs could not be read."""


@dataclass(frozen=True)
class CheckResult:
    name: str
    title: str
    status: CheckStatus
    problems: Sequence[Problem]
    why: str | None
    """Why the check was skipped or could not be made, or a remark on one that was made."""


@dataclass(frozen=True)
class Diagnosis:
    results: Sequence[CheckResult]

    @property
    def exit_code(self) -> int:
        statuses = {result.status for result in self.results}
        if CheckStatus.FAIL in statuses:
            return 1
        if CheckStatus.UNKNOWN in statuses:
            return 2
        return 0
