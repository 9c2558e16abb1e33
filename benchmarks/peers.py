"""A large site's whole part in a table, a regression and a Cox model, beside unprotected scripts.

The rows are synthetic. The peers need `pip install tableone lifelines`.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import FEDSS, Row, faster, print_table, process
from benchmarks.plans import planned, questions, write_sites
from tests.federation import eventually, finished

COLUMNS = 9  # beside the arm, the time and the event
READ = "import sys, pandas\nrows = pandas.read_csv(sys.argv[1])\n"
DUMMIES = "rows = pandas.get_dummies(rows, drop_first=True, dtype=float)\n"
PEERS = {
    "table": (
        "tableone",
        "from tableone import TableOne\n"
        "print(TableOne(rows, groupby='arm', categorical=['died'], nonnormal=['time'], smd=True))",
    ),
    "logistic": (
        "statsmodels",
        f"{DUMMIES}import statsmodels.api as sm\n"
        "x = sm.add_constant(rows.drop(columns=['died_yes', 'time']))\n"
        "print(sm.GLM(rows.died_yes, x, sm.families.Binomial()).fit(cov_type='HC0').summary())",
    ),
    "Cox": (
        "lifelines",
        f"{DUMMIES}import lifelines\n"
        "print(lifelines.CoxPHFitter().fit(rows, 'time', 'died_yes').summary)",
    ),
}


def tables(scratch, count):
    """One site with so many rows, and two with a thousand."""
    sites = write_sites(data := scratch / f"data-{count}", 3000, COLUMNS, 3)
    write_sites(scratch / "large", count, COLUMNS, 1)
    (scratch / "large" / "s0.csv").replace(data / "s0.csv")
    shutil.rmtree(scratch / "large")
    return data, sites


def large_site(data, sites, folder, name):
    """Its whole process, started once the others are waiting."""
    with planned(data, folder, sites, [questions(COLUMNS)[name]]) as study:
        server = study.serve("--exit-when-done")
        others = [study.contribute(site) for site in sites[1:]]
        eventually(lambda: all("Joined" in other.output() for other in others))
        command = [*FEDSS, "contribute", "--data", data / "s0.csv", "--invite", study.invite("s0")]
        usage = process(command, env=os.environ | {"FEDSS_HOME": str(study.home("s0"))})
        finished(server)
    return usage


def rows():
    with tempfile.TemporaryDirectory() as name:
        scratch, best = Path(name), {}
        data, sites = tables(scratch, 1_000_000)
        for kind, (peer, script) in PEERS.items():
            plain = [sys.executable, "-c", READ + script, data / "s0.csv"]
            trials = [
                (large_site(data, sites, scratch / f"{kind}-{trial}", kind), process(plain))
                for trial in range(2)
            ]
            best[kind], theirs = map(min, zip(*trials, strict=True))
            yield Row(
                f"`contribute`, {kind}, 1,000,000 × 12",
                f"pandas and {peer}, unprotected",
                f"{faster(best[kind].seconds, theirs.seconds)}; {best[kind].megabytes:.0f} MB "
                f"against {theirs.megabytes:,.0f}",
            )
        ten, one = (
            large_site(*tables(scratch, 10**7), scratch / "ten", "logistic"),
            best["logistic"],
        )
        yield Row(
            "`contribute`, logistic, 10,000,000 × 12",
            "our own million",
            f"{ten.seconds / one.seconds:.1f}× the time; {ten.megabytes:.0f} MB",
        )


if __name__ == "__main__":
    print_table(rows())
