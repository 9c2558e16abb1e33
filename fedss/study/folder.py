"""The files in a study's folder."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "study.toml"

    @property
    def store(self) -> Path:
        return self.path / "aggregator.db"

    @property
    def model(self) -> Path:
        return self.path / "model.fedss"

    @property
    def simulated(self) -> Path:
        """Where a simulated model goes once the real study has begun."""
        return self.path / "simulated.fedss"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    def invite(self, name: str) -> Path:
        return self.path / "invites" / f"{name}.invite"
