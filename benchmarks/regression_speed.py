"""A site's whole part in a logistic regression of a million rows, beside pandas with statsmodels.

Run `python -m benchmarks.regression_speed [--rows N] [--no-noise]`. The rows are synthetic. The
other two sites are small. Times are processor seconds, so that waiting for them does not count.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import fedss
from benchmarks.measure import FEDSS
from benchmarks.table_speed import usage
from tests.federation import Processes, finished, free_address

FORMULA = "died ~ arm + ward + " + " + ".join(f"x{at}" for at in range(8))
PEER = f"""
import sys, pandas, statsmodels.api as sm, statsmodels.formula.api as smf
rows = pandas.read_csv(sys.argv[1])
print(smf.glm("{FORMULA}", rows, family=sm.families.Binomial()).fit(cov_type="HC0").summary())
"""
WRITTEN = 500_000  # rows at a time


def synthetic(count, rng):
    x, arm = rng.standard_normal((8, count)).round(3), rng.choice(["control", "treated"], count)
    risk = 1 / (1 + np.exp(1.5 - np.linspace(-0.4, 0.4, 8) @ x + 0.3 * (arm == "treated")))
    columns = {"died": rng.binomial(1, risk), "arm": arm, "ward": rng.choice(list("abc"), count)}
    return pd.DataFrame(columns | {f"x{at}": x[at] for at in range(8)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--no-noise", action="store_true")
    parser.add_argument("--no-peer", action="store_true", help="it needs 1.4 GB a million rows")
    given, rng = parser.parse_args(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name, Processes(Path(name)) as processes:
        folder, sizes = Path(name), {"large": given.rows, "second": 100, "third": 100}
        study, consent = folder / "study", ["--allow-no-noise"] * given.no_noise
        for site, count in sizes.items():
            for done in range(0, count, WRITTEN):
                rows = synthetic(min(WRITTEN, count - done), rng)
                rows.to_csv(folder / f"{site}.csv", index=False, mode="a", header=not done)
        options = {"sites": list(sizes), "address": free_address(), "no_noise": given.no_noise}
        fedss.init(study, public=synthetic(500, rng), **options)
        fedss.ask("regression", study, formula=FORMULA)

        def contribute(site):
            invite = study / "invites" / f"{site}.invite"
            return "contribute", "--data", folder / f"{site}.csv", "--invite", invite, *consent

        server = processes.listening(study, "--exit-when-done")
        for site in ("second", "third"):
            processes.start(*contribute(site), FEDSS_HOME=folder / site)
        seconds, megabytes = usage(*FEDSS, *contribute("large"), FEDSS_HOME=str(folder / "large"))
        finished(server)
        print(f"a site: {seconds:.1f} s, {megabytes:.0f} MB, {fedss.status(study)['round']} rounds")
        if not given.no_peer:
            seconds, megabytes = usage(sys.executable, "-c", PEER, folder / "large.csv")
            print(f"pandas with statsmodels: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
