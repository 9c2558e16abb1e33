"""Synthetic studies of any size, and whole runs of them through the commands."""

import json
import subprocess
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.measure import FEDSS
from tests.federation import Processes, eventually, finished, free_address

CHUNK = 250_000


def write_study(folder, rows, *, columns=20, public=500, person=False, seed=1):
    """One site with `rows` rows and two with 1,000. The columns mix six hidden factors."""
    rng = np.random.default_rng(seed)
    loadings = rng.normal(0, 6**-0.5, (6, columns))

    def write(name, count, labelled=True):
        with (folder / f"{name}.csv").open("wb") as file:
            for start in range(0, count, CHUNK):
                factors = rng.normal(size=(min(CHUNK, count - start), 6))
                x = factors @ loadings + rng.normal(0, 0.3, (len(factors), columns))
                a, b, c, d, *_ = factors.T
                cells = {f"x{index}": column.round(3) for index, column in enumerate(x.T)}
                if labelled:
                    cells["y"] = rng.normal(np.sin(a) + (b * c + d) / 2, 0.3).clip(-8, 8).round(3)
                if labelled and person:
                    cells["id"] = rng.integers(0, count // 3, len(factors))
                options = pyarrow.csv.WriteOptions(include_header=not start)
                pyarrow.csv.write_csv(pa.table(cells), file, options)

    folder.mkdir(parents=True, exist_ok=True)
    write("public", public, labelled=False)
    for name, count in {"site-big": rows, "site-b": 1000, "site-c": 1000, "test": 5000}.items():
        write(name, count)
    task = {"outcome": "y", "range": [-8, 8], "sites": ["big", "b", "c"]}
    (folder / "task.json").write_text(json.dumps(task))
    return folder


class Run(Processes):
    """A study on the tables in `data`: public.csv, site-NAME.csv, test.csv and task.json."""

    def __init__(self, data, folder, *options):
        folder.mkdir(parents=True)
        super().__init__(folder)
        self.data, self.task = data, json.loads((data / "task.json").read_text())
        self.model, self.address = folder / "model.fedss", free_address()
        if "levels" in self.task:
            options += "--levels", ",".join(self.task["levels"])
        else:
            options += "--range", "{}:{}".format(*self.task["range"])
        options += "--outcome", self.task["outcome"], "--sites", ",".join(self.task["sites"])
        given = [folder, "--public", data / "public.csv", "--address", self.address, *options]
        subprocess.run([*FEDSS, "init", *map(str, given)], check=True, capture_output=True)

    def arguments(self, site):
        invite = self.folder / "invites" / f"{site}.invite"
        return ["contribute", "--data", self.data / f"site-{site}.csv", "--invite", invite]

    def contribute(self, site, *options, **environment):
        home = self.folder / "homes" / site
        return self.start(*self.arguments(site), *options, FEDSS_HOME=home, **environment)

    def whole(self):
        """Seconds from the first process to model.fedss. Each site starts when it has an invite."""
        start = time.time()
        server = self.start("serve", "--exit-when-done")
        for site in self.task["sites"]:
            eventually((self.folder / "invites" / f"{site}.invite").exists)
            self.contribute(site)
        finished(server)
        return self.model.stat().st_mtime - start

    def r_squared(self):
        import fedss

        truth = pd.read_csv(self.data / "test.csv")[self.task["outcome"]].to_numpy()
        return (
            1
            - np.mean((truth - fedss.predict(self.model, self.data / "test.csv")) ** 2)
            / truth.var()
        )
