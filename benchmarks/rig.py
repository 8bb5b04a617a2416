"""What every measurement is given, and what it gives back."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from node_labeler_cli.sandbox import Sandbox
from node_labeler_cli.sandbox.artefact import on_layer
from node_labeler_cli.sandbox.functions import ProcessFunction


@dataclass(frozen=True)
class BenchmarkRow:
    measure: str
    result: str
    target: str
    met: bool


@dataclass(frozen=True)
class Rig:
    sandbox: Sandbox
    build: Path

    @property
    def layer(self) -> Path:
        return self.build / "LabelerLayer"

    def function(self, name: str, code: Path | None = None, **parameters: object) -> ProcessFunction:
        code = code or self.build / f"{name.title()}Function"
        return on_layer(self.sandbox, name, code, self.layer, **parameters)


def approval(items: str) -> str:
    """The value of an approve tag that lasts even if the run passes midnight."""
    tomorrow = datetime.now(UTC).date() + timedelta(days=1)
    return f"until:{tomorrow} {items}"
