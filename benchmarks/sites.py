"""How the aggregator's work grows with the number of sites. Linux only."""

import io
import os
import tempfile
import time
from contextlib import redirect_stderr
from pathlib import Path

import fedss
from benchmarks.measure import Row, print_table
from tests.federation import Federation


def aggregator_seconds(folder, count):
    """CPU seconds of `fedss serve` for each round, joining included, over real gRPC."""

    def used():
        fields = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    folder.mkdir()
    with Federation(folder) as study:
        sites = [f"s{number}" for number in range(count)]
        server = study.init(sites=sites, rows=6000 // count, rounds=None).serve()
        before = used()
        with redirect_stderr(io.StringIO()):
            study.all_take_part(wait=600)
        return (used() - before) / fedss.status(study.study)["round"]


def simulated_seconds(folder, count):
    folder.mkdir()
    study = Federation(folder).init(sites=[f"s{n}" for n in range(count)], rows=50, rounds=8)
    start = time.perf_counter()
    fedss.simulate(study.study, data=list(map(study.data, study.sites)), seed=0)
    return time.perf_counter() - start


def rows():
    with tempfile.TemporaryDirectory() as scratch:
        few, many = (aggregator_seconds(Path(scratch, str(n)), n) for n in (10, 100))
        result = f"{many / few:.1f}× the time ({1000 * many:.0f} ms)"
        yield Row("the aggregator's CPU time for a round, 100 sites", "10 sites", result)
        few, many = (simulated_seconds(Path(scratch, f"simulated-{n}"), n) for n in (100, 1000))
        yield Row(
            "`simulate`, 1,000 sites", "100 sites", f"{many / few:.1f}× the time ({many:.1f} s)"
        )


if __name__ == "__main__":
    print_table(rows())
