"""Run a `fedss` command, kill -9 it just before and just after each durable step, and rerun it.

Usage: python crashing.py JOURNAL ARGUMENTS...    JOURNAL gets a line for each kill.
"""

import os
import signal
import sqlite3
import sys
import threading
from importlib import import_module
from pathlib import Path

JOURNAL = Path(sys.argv.pop(1))
ONE_STEP = threading.Lock()  # or one thread's kill could cut another's step, and skip a kill
PRELOADED = [  # once, so that each rerun starts at once
    "pyarrow.csv",
    "fedss.tables.rows",
    "fedss.analyses.prediction.analysis",
    "fedss_client.site.contributing",
    "fedss_server.serving",
    "fedss_server.studies.asking",
]


def die_once(moment):
    if moment not in JOURNAL.read_text().splitlines():
        with JOURNAL.open("a") as journal:
            print(moment, file=journal)
        os.kill(os.getpid(), signal.SIGKILL)


def around(step, action):
    with ONE_STEP:
        die_once(f"before {step}")
        result = action()
        die_once(f"after {step}")
    return result


class Connection(sqlite3.Connection):
    pending = ""

    def execute(self, statement, values=()):
        def run():
            return super(Connection, self).execute(statement, values)

        if statement == "COMMIT":
            return self.committing(run)
        if not statement.startswith(("INSERT", "UPDATE", "REPLACE")):
            return run()
        # Round numbers tell steps apart. A count of tries would make each run a new step.
        numbers = [v for v in values if isinstance(v, int) and statement.startswith("INSERT")]
        if (step := f"{' '.join(statement.split())[:60]} {numbers}; ") not in self.pending:
            self.pending += step
        return run() if self.in_transaction else self.committing(run)

    def committing(self, action):
        step, self.pending = self.pending, ""
        return around(step, action) if step else action()


def main():
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does, before numpy loads
    for name in PRELOADED:
        import_module(name)
    from fedss.cli.main import main as fedss

    connect, replace = sqlite3.connect, os.replace
    sqlite3.connect = lambda *given, **options: connect(*given, **options, factory=Connection)
    os.replace = lambda old, new: around(Path(new).suffix, lambda: replace(old, new))
    JOURNAL.touch()
    for _ in range(500):
        if not (child := os.fork()):
            fedss()
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code != -signal.SIGKILL:
            sys.exit(code)
    sys.exit("it never got through")


if __name__ == "__main__":
    main()
