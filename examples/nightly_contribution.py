"""A hospital's nightly task: take part in a study with the rows of a SQL query.

    python nightly_contribution.py warehouse.db query.sql north.invite model.fedss

It answers whatever is open, and exits 75 if the study is still waiting for other sites. The next
night's run goes on, from the rows that were read on the first night. It needs pandas.
"""

import argparse
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd

import fedss


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("database", "query", "invite", "model"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--wait", type=float, default=600, help="seconds with nothing to answer")
    given = parser.parse_args()

    # Any other driver that pandas reads from will do in the place of sqlite3.
    address = f"{given.database.absolute().as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True)) as warehouse:
        patients = pd.read_sql_query(given.query.read_text("utf-8"), warehouse)

    try:
        model = fedss.contribute(patients, given.invite, wait=given.wait, out=given.model)
    except fedss.FedssError as error:
        print(error, file=sys.stderr)
        return error.exit_code

    # The model is now a local file, so these rows stay here too.
    patients["prediction"] = fedss.predict(model, patients)
    print(f"Scored {len(patients):,} rows. Mean prediction: {patients['prediction'].mean():.3f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
