"""The files in a study's folder."""

from dataclasses import dataclass
from pathlib import Path

from fedss.errors import InputError
from fedss.models import load_model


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

    @property
    def answers(self) -> Path:
        return self.path / "answers"

    @property
    def lock(self) -> Path:
        """Held while `serve` runs."""
        return self.path / "serve.lock"

    @property
    def plan_lock(self) -> Path:
        """Held while a question is added to study.toml, and while that is read and frozen."""
        return self.path / "plan.lock"

    @property
    def disk_alarm(self) -> Path:
        """Held while `serve` cannot write."""
        return self.path / "disk.lock"

    def invite(self, name: str) -> Path:
        return self.path / "invites" / f"{name}.invite"

    def invites(self) -> list[Path]:
        return sorted(self.path.glob("invites/*.invite"))

    def real_models(self) -> list[Path]:
        """What nothing may move or overwrite: all but models that say that they are simulated."""
        found = [path for path in (self.model, self.simulated) if path.exists()]
        return [path for path in found if not _is_simulated(path)]

    def place_of_simulation(self) -> Path:
        real = self.real_models()
        if self.simulated in real:
            raise InputError(f"{self.simulated} is not a simulated model. Give it another name.")
        return self.simulated if real or self.store.exists() or self.invites() else self.model


def _is_simulated(path: Path) -> bool:
    try:
        model = load_model(path)
    except InputError:
        return False
    return model.study.simulated or model.summary.simulated
