import asyncio
import sys

import pytest

from fedss_server.gate import Denied
from fedss_server.pools.limits import Allowance
from fedss_server.pools.processes import Processes

LAUNCHER = """#!/bin/sh
{python} -c '
import os, time
from fedss_server.pools import tasks, worker
tasks.TASKS["wait"] = lambda progress: time.sleep(60)
null = os.stat(os.devnull)
tasks.TASKS["input"] = lambda progress: {{"null": os.path.samestat(os.fstat(0), null)}}
worker.main()'
exit $?
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Behind a launcher that stays small, as a virtual environment's does on Windows."""
    (launcher := tmp_path / "python").write_text(LAUNCHER.format(python=sys.executable))
    launcher.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(launcher))

    async def running(task, megabytes):
        processes = Processes(Allowance(megabytes=megabytes))
        try:
            return await processes.run(task, tmp_path)
        finally:
            await processes.close()

    return lambda *given: asyncio.run(running(*given))


def test_the_memory_limit_counts_the_worker_behind_a_launcher(run):
    with pytest.raises(Denied, match="memory limit of 20 MB"):
        run("wait", 20)


def test_a_task_finds_nothing_reading_its_standard_input(run):
    assert run("input", 4000) == {"null": True}
