"""A site's whole part in a Table 1 of a million rows, beside pandas with tableone.

Run `python -m benchmarks.table_speed [--rows N] [--no-noise]`. The rows are synthetic. The other
two sites are small. Times are processor seconds, so that waiting for them does not count.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import fedss
from benchmarks.measure import FEDSS
from tests.federation import Processes, finished, free_address

WATCHER = """
import json, resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([used.ru_utime + used.ru_stime, used.ru_maxrss / 1e3]))
"""
PEER = """
import sys, pandas
from tableone import TableOne
rows = pandas.read_csv(sys.argv[1])
levels = [name for name in rows if name.startswith(("level", "flag"))]
skewed = [name for name in rows if name.startswith("skewed")]
print(TableOne(rows, groupby="arm", categorical=levels, nonnormal=skewed, smd=True))
"""


def synthetic(count, rng):
    columns = {"arm": rng.choice(["control", "treated"], count)}
    columns |= {f"even{at}": rng.normal(100, 15, count).round(at) for at in range(4)}
    columns |= {f"skewed{at}": rng.lognormal(0, 0.7, count).round(2) for at in range(3)}
    columns |= {f"level{at}": rng.choice(list("abcde"[: at + 3]), count) for at in range(3)}
    return pd.DataFrame(columns | {f"flag{at}": rng.binomial(1, 0.1, count) for at in range(2)})


def usage(*command, **environment):
    watched = [sys.executable, "-c", WATCHER, *map(str, command)]
    done = subprocess.run(watched, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--no-noise", action="store_true")
    given, rng = parser.parse_args(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name, Processes(Path(name)) as processes:
        folder, sizes = Path(name), {"large": given.rows, "second": 100, "third": 100}
        for site, count in sizes.items():
            synthetic(count, rng).to_csv(folder / f"{site}.csv", index=False)
        options = {"sites": list(sizes), "address": free_address(), "no_noise": given.no_noise}
        fedss.init(folder / "study", public=synthetic(500, rng), **options)
        fedss.ask("table", folder / "study", by="arm")

        def contribute(site):
            invite = folder / "study" / "invites" / f"{site}.invite"
            consent = ["--allow-no-noise"] * given.no_noise
            return "contribute", "--data", folder / f"{site}.csv", "--invite", invite, *consent

        server = processes.listening(folder / "study", "--exit-when-done")
        for site in ("second", "third"):
            processes.start(*contribute(site), FEDSS_HOME=folder / site)
        ours = usage(*FEDSS, *contribute("large"), FEDSS_HOME=str(folder / "large"))
        finished(server)
        theirs = usage(sys.executable, "-c", PEER, folder / "large.csv")
    for who, (seconds, megabytes) in (("a site", ours), ("pandas with tableone", theirs)):
        print(f"{who}: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
