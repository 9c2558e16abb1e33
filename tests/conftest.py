import os
import subprocess
import sys

import pytest
from hypothesis import settings

from tests.federation import Federation

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Elsewhere a test may skip, and `make test` lists it. In CI, that is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"No test may skip in CI. {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def own_environment(tmp_path, monkeypatch):
    """No test touches the user's ledger, invite or proxy."""
    for name in list(os.environ):
        if name.startswith("FEDSS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("FEDSS_HOME", str(tmp_path / "fedss-home"))


@pytest.fixture
def command(tmp_path):
    """Run `fedss ...` as a real process in the test's folder, and check its exit code."""

    def run(*arguments, code=0, **environment):
        done = subprocess.run(
            [sys.executable, "-m", "fedss", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {name: str(value) for name, value in environment.items()},
            capture_output=True,
            encoding="utf-8",
            timeout=180,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stderr
        return done

    return run


@pytest.fixture
def federation(tmp_path):
    with Federation(tmp_path) as started:
        yield started
