"""`Inventory` and `Row` as 0.1.0 had them, with a `Survey` and its `Case`s.

The command's functions take these as they take its own rows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from node_labeler._compat.survey import Case, Survey
from node_labeler.decide.decision import Decision, Outcome
from node_labeler.decide.schedule import Work
from node_labeler.decide.subject import Subject, Unread
from node_labeler_cli.shared import inventory
from node_labeler_cli.shared.account import NO_DEADLINE


@dataclass(frozen=True)
class Row:
    case: Case
    outcome: Outcome
    state: str | None
    planned: Work | None = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._row, name)

    @property
    def instance(self) -> str:
        return self._row.instance

    @property
    def to_release(self) -> bool:
        return self._row.to_release

    @property
    def to_do(self) -> bool:
        return self._row.to_do

    @property
    def is_problem(self) -> bool:
        return self._row.is_problem

    @cached_property
    def _row(self) -> inventory.Row:
        outcome, read = self.outcome, self.case.found
        subject = read if isinstance(read, Subject) else Unread(read.failure, read.instance, read.group)
        work = self.planned or Work(Decision(subject, outcome.reason, plans=outcome.plans), self.case.action)
        return inventory.Row(work, outcome, self.state)


class Inventory(inventory.Inventory):
    @property
    def survey(self) -> Survey:
        return Survey(self.labeler, NO_DEADLINE, self.snapshot)

    @property
    def cases(self) -> list[Case]:
        return [row.case for row in self.rows() if not row.is_host]

    def rows(self, *, evict: bool = False, **options: Any) -> list[Row]:  # type: ignore[override]
        rows = super().rows(evict=evict, **options)
        return [Row(Case.of(row.work), row.outcome, row.state, row.work) for row in rows]
