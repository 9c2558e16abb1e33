"""A weighted survey across three offices, from the dictionary to the tables.

    python survey_across_offices.py FOLDER [--address HOST:PORT]

The answers are synthetic. Each office sampled its villages more heavily than its towns, and the
design weights undo that. Here all four programs run on one machine. In earnest, each office runs
its own `fedss contribute`, and its file stays where it is. It needs pandas.
"""

import argparse
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

import fedss

RESPONDENTS = {"coast": 5000, "plains": 4000, "hills": 3000}
DICTIONARY = """\
name,min,max,levels
weight,0,400,
area,,,town|village
age,18,100,
internet,,,no|yes
trust,,,low|middling|high
"""


def synthetic_answers(count, rng):
    """A fifth of the population lives in villages, and half of the sample."""
    village = rng.random(count) < 0.5
    trust = np.digitize(rng.normal(0.4 * village), [-0.5, 0.7])
    return pd.DataFrame(
        {
            "weight": np.where(village, 80, 320) * rng.uniform(0.8, 1.2, count),
            "area": np.where(village, "village", "town"),
            "age": rng.triangular(18, np.where(village, 55, 35), 90).round(),
            "internet": np.where(rng.random(count) < np.where(village, 0.5, 0.9), "yes", "no"),
            "trust": np.array(["low", "middling", "high"])[trust],
        }
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--address", default="127.0.0.1:7433")
    given = parser.parse_args()
    folder, study, rng = given.folder, given.folder / "study", np.random.default_rng(0)
    folder.mkdir(parents=True)
    (folder / "columns.csv").write_text(DICTIONARY, "utf-8")
    for office, count in RESPONDENTS.items():
        synthetic_answers(count, rng).to_csv(folder / f"{office}.csv", index=False)

    # The coordinator fixes the plan: national figures, and a cross-tabulation by area.
    fedss.init(
        study,
        dictionary=folder / "columns.csv",
        sites=list(RESPONDENTS),
        weights="weight",
        address=given.address,
        title="A synthetic household survey",
    )
    fedss.ask("table", study, name="national")
    fedss.ask("table", study, name="by-area", by="area", columns=["internet", "trust"])

    with ExitStack() as stack:

        def start(*arguments, **options):
            process = subprocess.Popen([sys.executable, "-m", "fedss", *arguments], **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        server = start("serve", study, "--exit-when-done", stderr=subprocess.PIPE, text=True)
        for line in server.stderr:  # the invites are written by then
            print(line, end="", file=sys.stderr)
            if "Listening" in line:
                break
        offices = [
            start(
                *("contribute", "--data", folder / f"{office}.csv"),
                *("--invite", study / "invites" / f"{office}.invite"),
                env=os.environ | {"FEDSS_HOME": str(folder / "homes" / office)},  # its own ledger
                stdout=subprocess.DEVNULL,
            )
            for office in RESPONDENTS
        ]
        if any(office.wait() for office in offices) or server.wait():
            return 1

    answers = fedss.answers(study / "model.fedss")
    print(answers["by-area"])
    rows = answers["national"].to_frame().query("column == 'internet' and level == 'yes'")
    share, total = (rows[rows.measure == measure].iloc[0] for measure in ("share", "total"))
    print(
        f"\nOnline: {share.estimate:.1%} ({share.low:.1%} to {share.high:.1%}), or about "
        f"{total.estimate:,.0f} people. The report is {study / 'report.html'}"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
